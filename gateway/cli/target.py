"""Which gateway a command talks to, and with which token."""

import getpass
import os
from collections.abc import Iterable
from urllib.parse import urlsplit

from gateway.cli.local import find_local_url
from policies.access.principals import Principal, Role
from policies.values.errors import Invalid

_TOKEN_SECONDS = 300


def find_target(project: str | None, local_name: str, roles: Iterable[Role]) -> tuple[str, str]:
    """The URL and the token. With no TIERGATE_TOKEN, one for `local_name` is made on the spot."""
    url = given_url() or find_local_url()
    if not url:
        raise Invalid(
            "No local gateway is running. Start one with `tiergate serve`, "
            "or set TIERGATE_URL and TIERGATE_TOKEN."
        )
    if token := os.environ.get("TIERGATE_TOKEN", "").strip():
        check_token(token, project)
        return url, token
    if url != find_local_url():
        raise Invalid(f"Set TIERGATE_TOKEN to a token for {url}, from `tiergate token`.")
    subject = f"{local_name}:{getpass.getuser()}"
    return url, mint(Principal(sub=subject, roles=frozenset(roles), project=project or "default"))


def given_url() -> str | None:
    url = os.environ.get("TIERGATE_URL", "").strip()
    return checked_url(url, "TIERGATE_URL") if url else None


def checked_url(url: str, source: str) -> str:
    url = url.strip().rstrip("/").removesuffix("/mcp")
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        sound = sound and not parts.username
    except ValueError:
        sound = False
    if not sound:
        raise Invalid(f"{source} must look like https://tiergate.example.com")
    return url


def check_token(token: str, project: str | None) -> None:
    if not (token.isascii() and token.isprintable()):
        raise Invalid("TIERGATE_TOKEN is not a token. Make one with `tiergate token`.")
    if project is None:
        return
    from gateway.auth.tokens import unverified_claims

    # The token alone picks the project, so the command would act on another than was meant.
    if (claimed := unverified_claims(token).get("project")) != project:
        has = f"is for the project {claimed}" if claimed else "does not name its project"
        raise Invalid(
            f"TIERGATE_TOKEN {has}. Use a token for {project}, "
            "or leave out --project and TIERGATE_PROJECT."
        )


def mint(principal: Principal, seconds: float = _TOKEN_SECONDS) -> str:
    """Whoever can read the local key can make any token, so this one grants nothing new."""
    from gateway.auth.tokens import Tokens
    from gateway.settings import load_settings

    return Tokens(load_settings().secret_keys).issue(principal, seconds)
