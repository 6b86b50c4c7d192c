"""What a coding agent's hook says about a call, besides its tool and its arguments."""

from msgspec import Struct


class Hook(Struct, frozen=True, kw_only=True, omit_defaults=True):
    program: str
    # The folder that it runs in.
    cwd: str = ""
    # The session's own, where the call names another.
    folder: str | None = None
    sub_agent: str | None = None
    # The agent's own id for it, where it has one.
    use_id: str | None = None
    # Its agent sends no event when it fails.
    fails_silently: bool = False
