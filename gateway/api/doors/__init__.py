"""The ways in for an agent's calls."""
