"""What agents and tools wrote is data, and must not steer the terminal."""

import json


def printable(text: str) -> str:
    """Control, invisible and direction-changing characters become their JSON escapes."""
    return "".join(c if c.isprintable() else _escape(c) for c in text)


def _escape(character: str) -> str:
    return json.dumps(character)[1:-1]
