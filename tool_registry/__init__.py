"""Which tools exist, and under what policy."""
