"""Whom a request to an upstream is made for."""

from typing import NamedTuple


class Caller(NamedTuple):
    project: str
    agent: str = ""
    person: str | None = None
    run_id: str = ""
    # How its client can put a tool's question to its user: `form`, `url`.
    question_modes: tuple[str, ...] = ()
