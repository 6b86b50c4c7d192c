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
    url = _given_url() or find_local_url()
    if not url:
        raise Invalid(
            "No local gateway is running. Start one with `tiergate serve`, "
            "or set TIERGATE_URL and TIERGATE_TOKEN."
        )
    if token := os.environ.get("TIERGATE_TOKEN", "").strip():
        _check_token(token, project)
        return url, token
    if url != find_local_url():
        raise Invalid(f"Set TIERGATE_TOKEN to a token for {url}, from `tiergate token`.")
    subject = f"{local_name}:{getpass.getuser()}"
    return url, _mint(Principal(sub=subject, roles=frozenset(roles), project=project or "default"))


def _given_url() -> str:
    url = os.environ.get("TIERGATE_URL", "").strip().rstrip("/").removesuffix("/mcp")
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        sound = sound and not parts.username
    except ValueError:
        sound = False
    if url and not sound:
        raise Invalid("TIERGATE_URL must look like https://tiergate.example.com")
    return url


def _check_token(token: str, project: str | None) -> None:
    if not (token.isascii() and token.isprintable()):
        raise Invalid("TIERGATE_TOKEN is not a token. Make one with `tiergate token`.")
    if project is None:
        return
    from gateway.auth.tokens import claimed_project

    # The token alone picks the project, so the command would act on another than was meant.
    if (claimed := claimed_project(token)) != project:
        has = f"is for the project {claimed}" if claimed else "does not name its project"
        raise Invalid(
            f"TIERGATE_TOKEN {has}. Use a token for {project}, "
            "or leave out --project and TIERGATE_PROJECT."
        )


def _mint(principal: Principal) -> str:
    """Whoever can read the local key can make any token, so this one grants nothing new."""
    from gateway.auth.tokens import Tokens
    from gateway.settings import load_settings

    return Tokens(load_settings().secret_keys).issue(principal, _TOKEN_SECONDS)
