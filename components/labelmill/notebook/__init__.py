"""`labelmill.fit`: a model from tables in memory, made by the pipeline's own steps."""
