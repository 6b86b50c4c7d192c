"""What each kind of name may look like."""

import re
from contextlib import suppress
from hashlib import sha256
from ipaddress import ip_address

from policies.values.clipping import preview
from policies.values.errors import Invalid

IMPLICIT_PREFIX = "implicit:"

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|[-. ]")
_SIMPLE = re.compile(r"[A-Za-z0-9_-]{1,64}")
_PLAIN_SUBJECT = re.compile(r"[A-Za-z0-9_.:@-]{1,128}")


def is_simple_name(name: str) -> bool:
    return _SIMPLE.fullmatch(name) is not None


def check_simple_name(name: str, what: str) -> str:
    """For tools, projects, profiles and manifests."""
    if not is_simple_name(name):
        raise Invalid(f"{what} {quoted(name)} must be 1 to 64 letters, digits, `_` or `-`")
    return name


def check_label(text: str, what: str) -> str:
    """For names that other systems choose: subjects, keys and run ids."""
    if not 0 < len(text) <= 255:
        raise Invalid(f"{what} must have 1 to 255 characters, and has {len(text)}")
    if not text.isprintable():
        raise Invalid(f"{what} {quoted(text)} holds a control or invisible character")
    return text


def check_run_id(run_id: str, what: str = "The run id") -> str:
    # It has to survive as one segment of /v1/runs/{id}.
    if "/" in check_label(run_id, what) or run_id in (".", "..") or run_id != run_id.strip():
        raise Invalid(f"{what} {quoted(run_id)} may not hold `/`, be dots, or be padded by spaces")
    return run_id


def implicit_run_id(agent: str) -> str:
    if _PLAIN_SUBJECT.fullmatch(agent):
        return IMPLICIT_PREFIX + agent
    return f"{IMPLICIT_PREFIX}~{sha256(agent.encode()).hexdigest()[:32]}"


def snake_case(name: str) -> str:
    return _HUMP.sub("_", name).lower().strip("_@$")


def quoted(text: str, limit: int = 80) -> str:
    """Someone else's text, short and with nothing invisible in it, for use in a message."""
    return repr(preview(text, limit))


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False
