"""The query parameters that a route takes, read from its handler's signature."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from inspect import signature
from typing import Any

from litestar.params import QueryParameter

from gateway.api.requests import provide_paging
from policies.values.errors import Malformed
from policies.values.names import quoted


@dataclass(frozen=True)
class Query:
    kind: Any
    default: Any
    declared: QueryParameter


@cache
def queries_of(handler: Callable[..., Any]) -> dict[str, Query]:
    parameters = signature(handler).parameters
    own = {
        mark.name or name: Query(parameter.annotation.__origin__, parameter.default, mark)
        for name, parameter in parameters.items()
        for mark in getattr(parameter.annotation, "__metadata__", ())
        if isinstance(mark, QueryParameter)
    }
    return own | (queries_of(provide_paging) if "paging" in parameters else {})


def check_query(names: Iterable[str], handler: Callable[..., Any]) -> None:
    """A misspelt filter must not list everything, nor a misspelt `dry_run` apply for real."""
    known = queries_of(handler)
    for name in names:
        if name not in known:
            takes = ", ".join(f"`{each}`" for each in known) or "none"
            raise Malformed(f"Unknown query parameter {quoted(name)}; this route takes {takes}")
