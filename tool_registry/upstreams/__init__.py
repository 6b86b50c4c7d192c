"""Where a tool's calls go, and with which credentials."""
