"""What should happen to a call. Pure: no I/O, no clock, no randomness of its own."""
