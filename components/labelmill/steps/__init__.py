"""The steps. Each is a function of a config and a date, and knows the others only by their records in the store."""
