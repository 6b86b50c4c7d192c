"""Erasing a label's calls, and its value, from all that the ledger holds."""
