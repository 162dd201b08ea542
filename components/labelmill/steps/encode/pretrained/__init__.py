"""Finds the text encoder that the config names, checks it, and keeps a copy in the store."""
