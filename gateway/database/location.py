"""Which database a command works on."""

from collections.abc import Iterator
from contextlib import contextmanager

from gateway.settings import Settings
from policies.values.errors import Invalid


@contextmanager
def database_url(settings: Settings, *, own: bool = False) -> Iterator[str]:
    """The configured URL, else the embedded Postgres's. With `own`, never someone else's server."""
    if settings.database_url:
        yield settings.database_url
        return
    try:
        # Imported late because it needs POSIX, and a configured database does not.
        from gateway.database.embedded import EmbeddedPostgres, start_or_attach
    except ModuleNotFoundError as error:
        raise Invalid(
            f"The embedded Postgres cannot run on this system, which lacks `{error.name}`. "
            "Set TIERGATE_DATABASE_URL to a Postgres of your own, and TIERGATE_SECRET_KEY."
        ) from None

    with EmbeddedPostgres(settings.data_dir) if own else start_or_attach(settings.data_dir) as url:
        yield url
