"""Whether a call may run: one file for each check. `runner` has the list."""
