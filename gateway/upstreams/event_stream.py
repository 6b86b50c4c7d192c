"""Server-sent events, as far as MCP uses them: the data of each."""

import re

_LINE_END = re.compile(rb"\r\n|\n|\r")


class EventStream:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data = bytearray()
        self._after_return = False

    @property
    def unfinished(self) -> bytes:
        """The data of the event that is still arriving."""
        return bytes(self._data + self._line.removeprefix(b"data:"))

    @property
    def unfinished_size(self) -> int:
        return len(self._data) + len(self._line)

    def feed(self, chunk: bytes) -> list[bytes]:
        # A CRLF can fall across two chunks.
        if self._after_return:
            chunk = chunk.removeprefix(b"\n")
        self._after_return = chunk.endswith(b"\r")
        *ended, rest = _LINE_END.split(chunk)
        events = []
        for piece in ended:
            line, self._line = self._line + piece, bytearray()
            if line.startswith(b"data:"):
                self._data += line[5:] + b"\n"
            elif not line:
                events.append(bytes(self._data).strip())
                self._data = bytearray()
        self._line += rest
        return [event for event in events if event]
