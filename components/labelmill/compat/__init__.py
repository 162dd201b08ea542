"""Released names whose code lives elsewhere. Each file is imported as `labelmill.<file>`, and only re-exports."""
