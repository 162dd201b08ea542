"""The evaluate and promote steps."""
