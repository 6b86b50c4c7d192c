"""Calls that wait for a person: decisions, running what was approved, and expiry."""
