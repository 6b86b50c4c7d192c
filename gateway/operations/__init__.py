"""What people do: decide, extend, kill, switch. The API and the console both call these."""
