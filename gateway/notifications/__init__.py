"""Webhooks: who wants to hear of what, and getting it to them."""
