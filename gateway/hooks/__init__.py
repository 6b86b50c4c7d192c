"""The door for coding agents' own hooks. It reads events and words answers, and has no rules."""
