"""Lists, a page at a time. A cursor holds the sort key of the last item given."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from sqlalchemy import BigInteger, literal, tuple_
from sqlmodel.ext.asyncio.session import AsyncSession
from sqlmodel.sql.expression import SelectOfScalar

from policies.values.errors import Malformed

T = TypeVar("T")
U = TypeVar("U")

_KEY_TYPES = {
    datetime: Annotated[datetime, msgspec.Meta(tz=True)],
    int: Annotated[int, msgspec.Meta(ge=0, lt=2**62)],
    str: Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*\Z")],
}


class Page(msgspec.Struct, Generic[T]):
    items: list[T]
    next_cursor: str | None = None

    def map(self, convert: Callable[[T], U]) -> "Page[U]":
        return Page([convert(item) for item in self.items], self.next_cursor)


@dataclass(frozen=True)
class Paging:
    limit: int
    cursor: str | None = None

    async def fetch(
        self,
        session: AsyncSession,
        query: SelectOfScalar[T],
        *keys: Any,
        oldest_first: bool = False,
        how_many_fit: Callable[[list[T]], Awaitable[int]] | None = None,
    ) -> Page[T]:
        if self.cursor:
            after = tuple_(*self._read(keys))
            query = query.where(tuple_(*keys) > after if oldest_first else tuple_(*keys) < after)
        order = keys if oldest_first else [key.desc() for key in keys]
        rows = list(await session.exec(query.order_by(*order).limit(self.limit + 1)))
        size = await how_many_fit(rows[: self.limit]) if how_many_fit else self.limit
        if len(rows) <= size:
            return Page(rows)
        last = [getattr(rows[size - 1], key.key) for key in keys]
        return Page(rows[:size], urlsafe_b64encode(msgspec.json.encode(last)).decode())

    def _read(self, keys: tuple[Any, ...]) -> list[Any]:
        shape: Any = tuple[*(_KEY_TYPES[key.type.python_type] for key in keys)]  # type: ignore[misc]
        try:
            values = msgspec.json.decode(urlsafe_b64decode(self.cursor or ""), type=shape)
            return [_parameter(value, key) for value, key in zip(values, keys, strict=True)]
        except (ValueError, OverflowError, msgspec.DecodeError):
            raise Malformed("cursor: send back a `next_cursor` of this list, unchanged") from None


def _parameter(value: Any, key: Any) -> Any:
    """In a form that the driver can send, whatever the cursor held."""
    if isinstance(value, datetime):
        value = value.astimezone(UTC)
    return literal(value, BigInteger if isinstance(value, int) else key.type)
