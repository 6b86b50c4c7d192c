"""Proposing a manifest from what an upstream says of itself. All that it says is untrusted."""
