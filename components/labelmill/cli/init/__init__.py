"""`labelmill init`: a config guessed from the user's files."""
