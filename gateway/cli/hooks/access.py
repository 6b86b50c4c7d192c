"""Which gateway a coding agent's hooks are to ask, and with which token."""

import getpass
import os
import re
import time
from urllib.parse import urlsplit

from gateway.auth.tokens import unverified_claims
from gateway.cli.hooks.installation import Installation
from gateway.cli.local import find_local_url
from gateway.cli.output import show_warnings
from gateway.cli.target import check_token, checked_url, given_url, mint
from policies.access.principals import Principal, Role
from policies.values.errors import Invalid
from policies.values.names import is_loopback

_USUAL_URL = "http://127.0.0.1:8080"
_A_YEAR = 365 * 86400
_MAKE_ONE = "Make one with: tiergate token --subject NAME --role agent"


def choose_url(given: str | None, place: Installation) -> str:
    url, source = (given_url(), "TIERGATE_URL") if given is None else (given, "--url")
    if url is None:
        return place.url or find_local_url() or _USUAL_URL
    # It goes into a command, in settings where an agent may fill in variables.
    if re.search(r"[\s?#$'\"]", url := checked_url(url, source)):
        raise Invalid(f"{source} must look like https://tiergate.example.com")
    return url


def choose_token(given: str | None, url: str, project: str | None, place: Installation) -> str:
    if token := (given or "").strip():
        return _checked(token, project)
    # One that is already there goes only to the gateway that it was given for.
    if (kept := place.token if url == place.url else None) is not None:
        claims = unverified_claims(kept)
        if claims.get("exp", 0) > time.time() and project in (None, claims.get("project")):
            return kept
    if not (is_loopback(urlsplit(url).hostname) or os.environ.get("TIERGATE_SECRET_KEY")):
        raise Invalid(f"Set TIERGATE_TOKEN to an agent's token for {url}. {_MAKE_ONE}")
    # Not the operator's subject, since nobody may approve their own call.
    subject = f"{place.agent}:{getpass.getuser()}"
    agent = Principal(sub=subject, roles=frozenset({Role.AGENT}), project=project or "default")
    return mint(agent, _A_YEAR)


def _checked(token: str, project: str | None) -> str:
    check_token(token, project)
    roles = unverified_claims(token).get("roles", [Role.AGENT])
    if Role.AGENT not in roles:
        raise Invalid(f"The token lacks the role agent. {_MAKE_ONE}")
    if others := sorted(set(roles) - {Role.AGENT}):
        show_warnings([f"the agent can read its token, which is also {' and '.join(others)}."])
    return token
