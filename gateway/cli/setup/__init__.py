"""Commands for setting a project up, and for trying a change first."""
