"""Runs, calls, keys, counters and escalations, as Postgres holds them."""
