"""Why a step was not decided."""

from gateway.database.connection import DATABASE_ERRORS


class StaleCatalog(Exception):
    """The registry changed after the step was prepared. Nothing was decided."""

    def __init__(self, revision: int) -> None:
        self.revision = revision


class LedgerUnavailable(Exception):
    """The database did not answer in time, or holds what only a later release can read."""

    def __init__(self, *, in_doubt: bool = False) -> None:
        # A commit was sent and never acknowledged, so the step may stand all the same.
        self.in_doubt = in_doubt


OUTAGES: tuple[type[Exception], ...] = (LedgerUnavailable, *DATABASE_ERRORS)
