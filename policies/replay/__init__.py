"""Recorded runs, and the ledger in memory that plays them."""
