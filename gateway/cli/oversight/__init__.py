"""Commands for watching agents, and for stepping in."""
