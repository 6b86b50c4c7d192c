"""The life of a server, from its preparation to its workers."""
