"""Which database a command works on."""

from collections.abc import Iterator
from contextlib import contextmanager

from gateway.settings import Settings


@contextmanager
def database_url(settings: Settings, *, own: bool = False) -> Iterator[str]:
    """The configured URL, else the embedded Postgres's. With `own`, never someone else's server."""
    if settings.database_url:
        yield settings.database_url
        return
    # Imported late because it needs POSIX, and a configured database does not.
    from gateway.database.embedded import EmbeddedPostgres, start_or_attach

    with EmbeddedPostgres(settings.data_dir) if own else start_or_attach(settings.data_dir) as url:
        yield url
