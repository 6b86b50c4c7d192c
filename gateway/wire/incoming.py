"""What both doors read from a request."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from policies.values.errors import Invalid


def header_text(value: str, name: str) -> str:
    """Servers hand a header over as Latin-1. As UTF-8, it names what the same text does in JSON."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeDecodeError:
        raise Invalid(f"{name} must be UTF-8") from None


async def has_hung_up(receive: Callable[[], Awaitable[Any]]) -> bool:
    """Once its body has been read, a request has no news but that."""
    try:
        async with asyncio.timeout(0):
            return bool((await receive())["type"] == "http.disconnect")
    except TimeoutError:
        return False
