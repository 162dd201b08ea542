"""The pipeline's steps, wired together for an orchestrator. Importing this package imports neither of them."""
