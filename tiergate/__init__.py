"""The client for hosts."""
