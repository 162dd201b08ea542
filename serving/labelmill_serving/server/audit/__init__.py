"""The audit trail: a line of JSON for each request that was scored, in files that `labelmill predict` replays."""
