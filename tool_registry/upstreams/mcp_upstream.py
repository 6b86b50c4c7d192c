"""Where an MCP tool lives: at a URL, or behind a command that the gateway starts."""

from typing import Literal

from msgspec import Struct

from policies.values.fingerprints import fingerprint
from tool_registry.upstreams.http_upstream import HttpUpstream
from tool_registry.upstreams.oauth_client import OAuthClient
from tool_registry.upstreams.tls import Tls
from tool_registry.upstreams.urls import parse_url


class McpUpstream(
    Struct, frozen=True, kw_only=True, tag="mcp", tag_field="kind", forbid_unknown_fields=True
):
    url: str | None = None
    # Its name on that server, if not the same as here.
    tool: str | None = None
    headers: dict[str, str] = {}
    oauth: OAuthClient | None = None
    tls: Tls | None = None
    command: tuple[str, ...] | None = None
    env: dict[str, str] = {}
    cwd: str | None = None
    # One of the project's `servers`, in place of all the above but `tool`.
    server: str | None = None
    # Whose calls share a session. None leaves it to `scope`.
    session: Literal["run", "agent", "shared"] | None = None
    # The digest of the tool as its server listed it, and what to do when that changes.
    pin: str | None = None
    on_drift: Literal["quarantine", "notify"] | None = None

    def __post_init__(self) -> None:
        if [self.url, self.command or None, self.server].count(None) != 2:
            raise ValueError("give either `url` or `command`, or else `server`")
        if self.pin is not None and not (0 < len(self.pin) <= 128 and self.pin.isprintable()):
            raise ValueError("`pin` is a digest, as `tiergate import mcp` prints it")
        if self.server is not None:
            if self.headers or self.oauth or self.tls or self.env or self.cwd:
                raise ValueError(
                    "`headers`, `oauth`, `tls`, `env` and `cwd` belong to the `server`"
                )
            return
        if self.url is None:
            if self.headers or self.oauth or self.tls:
                raise ValueError("a `command` takes `env`, not `headers` or `oauth` or `tls`")
            texts = (*(self.command or ()), *self.env, *self.env.values(), self.cwd or "")
            if any("\0" in text for text in texts) or any("=" in name for name in self.env):
                raise ValueError("a command can hold no NUL, and a variable's name no `=`")
            return
        if self.env or self.cwd:
            raise ValueError("`env` and `cwd` go with a `command`")
        if HttpUpstream(url=self.url, headers=self.headers, oauth=self.oauth).template.names:
            raise ValueError("an MCP server's `url` can have no placeholder")
        if any(name.lower().startswith("mcp-") for name in self.headers):
            raise ValueError("`headers` cannot set an Mcp- header, which belongs to the protocol")

    def __repr__(self) -> str:
        """Without the headers and the environment, which hold credentials."""
        return f"<McpUpstream {self.url or self.command or self.server}>"

    @property
    def scope(self) -> str:
        return self.session or ("shared" if self.command else "run")

    @property
    def origin(self) -> str:
        """Who gets its secrets."""
        if self.url is not None:
            return parse_url(self.url).origin
        if self.server is not None:
            return f"server:{self.server}"
        return f"stdio:{fingerprint(self.command, self.cwd, sorted(self.env))}"
