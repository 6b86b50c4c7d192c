"""Each rule is written once, as a generator that yields what it needs done.

A driver does it, blocking or awaiting, and sends back what came of it.
"""

from collections.abc import Callable, Coroutine, Generator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from tiergate import _json

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """Answered with a `Reply`."""

    method: str
    path: str
    body: bytes | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    timeout: float = 30


@dataclass(frozen=True)
class Reply:
    # In words, for messages: "HTTP 502", or the kind of network fault.
    summary: str
    code: int | None = None
    body: bytes = b""
    # False only if the request surely never left.
    sent: bool = True

    @cached_property
    def document(self) -> dict[str, Any]:
        return _json.decode_object(self.body)

    @property
    def transient(self) -> bool:
        """Whether another try could fare better, given that this is not the answer wanted."""
        return self.code in (None, 408, 429) or not 300 <= (self.code or 0) < 500


@dataclass(frozen=True)
class Sleep:
    seconds: float


@dataclass(frozen=True)
class Invoke:
    """Answered with the function's value and None, or with None and its exception."""

    function: Callable[[], Any]


Steps = Generator[Request | Sleep | Invoke, Any, T]


class _Blocking(Protocol):
    def _block_on(self, steps: Steps[T]) -> T: ...


class _Awaiting(Protocol):
    async def _await(self, steps: Steps[T]) -> T: ...


class operation(Generic[P, T]):
    """Makes steps a method: a plain one on a sync class, a coroutine on an async one."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self._steps = steps
        self.__doc__ = steps.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: _Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: _Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is None:
            return self
        steps = self._steps.__get__(instance)

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return instance._block_on(steps(*args, **kwargs))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await instance._await(steps(*args, **kwargs))

        return wraps(steps)(awaiting if hasattr(instance, "_await") else blocking)
