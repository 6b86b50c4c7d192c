"""A batch's statements, from only those parts of `batch.sql` that it needs.

Postgres sets up every part each time, which for a few steps costs more than running it.
"""

from enum import IntEnum
from functools import cache

from gateway.ledger.queries import SQL


class Reach(IntEnum):
    """Which other rows a batch's steps go by."""

    OWN_CALLS = 0
    TWINS = 1
    NEAR_TWINS = 2


@cache
def read_statement(reach: Reach) -> str:
    return _joined("steps", "read", *("read_more", "read_alike")[:reach])


@cache
def write_statement(guard: Reach | None, *, keys: bool, updates: bool, inserts: bool) -> str:
    """Without a guard, it is for rows that are locked."""
    if guard is None:
        start = "WITH guard AS (SELECT $1::json)" + SQL["new_rows"]
    else:
        probes = _joined(*("guard_more", "guard_alike")[:guard])
        start = _joined("steps", "new_rows", "guard").replace("{more}", probes)
    return start + _joined(
        "write_owners",
        "write_keys" if keys else None,
        "update_calls" if updates else "update_no_calls",
        "insert_calls" if inserts else None,
        "written",
    )


def _joined(*names: str | None) -> str:
    return "".join(SQL[name] for name in names if name)
