"""What an operator sets through `TIERGATE_` variables."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from gateway.network import Network
from gateway.upstreams.hosts import HostRules
from policies.access.claims import ClaimRule, agent_scopes
from policies.access.issuers import Issuer
from policies.values.documents import parse
from policies.values.errors import Invalid, Refused
from policies.values.json_values import decode_json

Item = TypeVar("Item")

_MIN_KEY_LENGTH = 32
_MAKE_A_KEY = "make one with: openssl rand -hex 32"


def _split(value: str | list[str]) -> list[str]:
    parts = value.split(",") if isinstance(value, str) else value
    return [part.strip() for part in parts if part.strip()]


def _http_url(url: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~%/-]*)?", url, re.ASCII):
        raise ValueError("it must look like https://tiergate.example.com")
    return url


def _origin(url: str) -> str:
    origin = _http_url(url).rstrip("/")
    if origin.count("/") > 2:
        raise ValueError("it can have no path; give the gateway a host name of its own")
    return origin


def _folder_url(url: str) -> str:
    return _http_url(url).rstrip("/") + "/"


def _slack_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        raise ValueError("it holds a space or a character that no token has")
    return token


def _read_list(text: str | None, kind: type[Item]) -> list[Item]:
    try:
        document = decode_json((text or "[]").encode(), what="It", max_depth=16)
        return parse(document, list[kind])  # type: ignore[valid-type]
    except Refused as error:
        raise ValueError(str(error)) from None


def _pem_file(path: Path) -> Path:
    try:
        Network(ca_file=path.expanduser()).context(None)
    except OSError as error:
        raise ValueError(f"{error.strerror}; give the path of a file of certificates") from None
    except Invalid:
        raise ValueError("the file holds no certificate that begins -----BEGIN") from None
    return path.expanduser().resolve()


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split)]
PemFile = Annotated[Path, AfterValidator(_pem_file)]
SlackToken = Annotated[str, AfterValidator(_slack_token)]
LogLevel = Annotated[
    Literal["debug", "info", "warning", "error", "critical"], BeforeValidator(str.lower)
]


def is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0


def _default_data_dir() -> Path:
    # Postgres refuses to run as root, and no other user can enter root's home.
    return Path("/var/lib/tiergate") if is_root() else platformdirs.user_data_path("tiergate")


def create_data_dir(folder: Path) -> None:
    """Make `folder` and its missing parents private. Existing ones keep their permissions."""
    for missing in [path for path in (*reversed(folder.parents), folder) if not path.exists()]:
        with suppress(FileExistsError):
            missing.mkdir(mode=0o700)
            if is_root():
                missing.chmod(0o711)  # Postgres's own user must be able to pass through.


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TIERGATE_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: str | None = Field(default=None, repr=False)
    database_pool_size: int = Field(default=10, ge=1)
    data_dir: Path = Field(default_factory=_default_data_dir)
    secret_key: str | None = Field(default=None, repr=False)
    max_argument_bytes: int = Field(default=2**20, ge=1)
    max_depth: int = Field(default=64, ge=1)
    max_result_bytes: int = Field(default=8 * 2**20, ge=1)
    hook_text_characters: int = Field(default=2000, ge=0)
    upstream_allow: CommaSeparated = []
    upstream_deny: CommaSeparated = []
    proxy: str | None = Field(default=None, repr=False)
    ca_file: PemFile | None = None
    aws_own_identity: bool = False
    # Longer than load balancers keep an idle connection, so that they are the ones to close.
    keep_alive_seconds: int = Field(default=620, ge=1)
    max_wait_seconds: float = Field(default=120, ge=0, allow_inf_nan=False)
    # OpenAI Agents gives up on a call after 5 s.
    mcp_wait_seconds: float = Field(default=3, ge=0, allow_inf_nan=False)
    mcp_allowed_origins: CommaSeparated = []
    mcp_answer_seconds: float = Field(default=600, gt=0, le=3600)
    mcp_idle_seconds: float = Field(default=3600, ge=120, le=30 * 86400)
    mcp_max_processes: int = Field(default=16, ge=1)
    mcp_drift_seconds: float = Field(default=60, ge=1, le=86400)
    lease_seconds: float = Field(default=20, ge=1, le=30)
    max_in_flight: int = Field(default=10_000, ge=1)
    max_in_flight_per_agent: int = Field(default=4000, ge=1)
    max_in_flight_per_tool: int = Field(default=2000, ge=1)
    shutdown_delay_seconds: float = Field(default=0, ge=0, le=3600)
    drain_seconds: int = Field(default=30, ge=1)
    # A day at least, since duplicates and denials look back that far.
    retention_days: float = Field(default=30, ge=1, le=36500)
    retention_interval_seconds: float = Field(default=3600, ge=0.1, allow_inf_nan=False)
    log_level: LogLevel = "info"
    # Where people and clients reach the gateway, for links and for signing in.
    public_url: Annotated[str, AfterValidator(_origin)] | None = None
    oidc_issuer: Annotated[str, AfterValidator(_http_url)] | None = None
    oidc_audience: CommaSeparated = []
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(default=None, repr=False)
    oidc_scopes: str = "openid profile email"
    oidc_subject_claim: str = "sub"
    oidc_rules: str | None = Field(default=None, validate_default=True)
    oidc_advertised_scopes: str | None = None
    oidc_other_issuers: str | None = None
    slack_bot_token: SlackToken | None = Field(default=None, repr=False)
    slack_app_token: SlackToken | None = Field(default=None, repr=False, validate_default=True)
    slack_api_url: Annotated[str, AfterValidator(_folder_url)] = "https://slack.com/api/"
    slack_link_days: float = Field(default=30, gt=0, le=365)

    @field_validator("slack_app_token")
    @classmethod
    def _require_all_of_slack(cls, token: str | None, others: ValidationInfo) -> str | None:
        if bool(token) != bool(others.data.get("slack_bot_token", token)):
            raise ValueError("set both this and TIERGATE_SLACK_BOT_TOKEN, or neither")
        if token and find_spec("slack_sdk") is None:
            raise ValueError("this needs slack-sdk; install the extra, as `tiergate[slack]`")
        return token

    @field_validator("oidc_rules")
    @classmethod
    def _require_sound_rules(cls, rules: str | None, others: ValidationInfo) -> str | None:
        if not _read_list(rules, ClaimRule) and others.data.get("oidc_issuer"):
            raise ValueError(
                'give some, as in [{"when": {"groups": "ops"}, "roles": ["approver"]}]'
            )
        return rules

    @field_validator("oidc_other_issuers")
    @classmethod
    def _require_sound_issuers(cls, text: str | None, others: ValidationInfo) -> str | None:
        issuers = _read_list(text, Issuer)
        urls = [*(each.issuer for each in issuers), others.data.get("oidc_issuer") or ""]
        if len({url.rstrip("/") for url in urls}) < len(urls):
            raise ValueError("an issuer is given twice, here or in TIERGATE_OIDC_ISSUER")
        if len({each.name for each in issuers}) < len(issuers):
            raise ValueError("give each issuer a `name` of its own")
        for each in issuers:
            try:
                each.ca_file and _pem_file(Path(each.ca_file))
                each.token_file and Path(each.token_file).read_bytes()
            except OSError as error:
                raise ValueError(f"{each.name}: token_file: {error.strerror}") from None
            except ValueError as error:
                raise ValueError(f"{each.name}: ca_file: {error}") from None
        return text

    @field_validator("proxy")
    @classmethod
    def _require_a_proxy(cls, proxy: str | None) -> str | None:
        Network(proxy, environ=os.environ)
        return proxy

    @field_validator("upstream_allow", "upstream_deny")
    @classmethod
    def _require_hosts(cls, entries: list[str]) -> list[str]:
        HostRules(entries)
        return entries

    @cached_property
    def network(self) -> Network:
        return Network(self.proxy, self.ca_file, os.environ)

    @cached_property
    def claim_rules(self) -> list[ClaimRule]:
        return _read_list(self.oidc_rules, ClaimRule)

    @cached_property
    def other_issuers(self) -> list[Issuer]:
        return _read_list(self.oidc_other_issuers, Issuer)

    @property
    def advertised_scopes(self) -> list[str]:
        """What an MCP client is told to ask its provider for."""
        given = self.oidc_advertised_scopes
        return given.replace(",", " ").split() if given else agent_scopes(self.claim_rules)

    @property
    def max_call_bytes(self) -> int:
        """For a call's whole body. Escapes can triple the size of text on the wire."""
        return 3 * self.max_argument_bytes + 2**15

    @cached_property
    def call_too_large(self) -> str:
        return f"The arguments are too large; the limit is {self.max_argument_bytes} bytes"

    @property
    def audiences(self) -> list[str]:
        """What the provider's access tokens must be meant for."""
        own = [self.public_url, f"{self.public_url}/mcp"] if self.public_url else []
        return self.oidc_audience or own

    @field_validator("data_dir")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @field_validator("secret_key")
    @classmethod
    def _refuse_short_keys(cls, keys: str | None) -> str | None:
        if keys is not None and min(map(len, _split(keys)), default=0) < _MIN_KEY_LENGTH:
            raise ValueError(f"each key needs {_MIN_KEY_LENGTH} characters or more; {_MAKE_A_KEY}")
        return keys

    @cached_property
    def secret_keys(self) -> list[str]:
        """Newest first. Only the embedded Postgres, which has one machine, gets a generated key."""
        if self.secret_key:
            return _split(self.secret_key)
        if self.database_url:
            raise Invalid(
                f"TIERGATE_SECRET_KEY is required with TIERGATE_DATABASE_URL; {_MAKE_A_KEY}"
            )
        try:
            return [_generated_key(self.data_dir / "secret.key")]
        except OSError as error:
            raise Invalid(
                f"Cannot keep a key in {self.data_dir}: {error.strerror}. "
                "Set TIERGATE_DATA_DIR to a folder that you can write to."
            ) from None


def _generated_key(path: Path) -> str:
    if not path.exists():
        create_data_dir(path.parent)
        with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
            draft.write(secrets.token_hex(32).encode())
            os.fsync(draft.fileno())
            # A link appears whole and never overwrites, so racing processes agree on one key.
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    key = path.read_text(encoding="utf-8").strip()
    if len(key) < _MIN_KEY_LENGTH:
        raise Invalid(f"The key in {path} is too short. Restore it, or delete it to get a new one.")
    return key


def load_settings(**given: Any) -> Settings:
    """Read the environment. `Invalid` names each wrong variable, and never its value."""
    try:
        return Settings(**given)
    except ValidationError as error:
        causes = (
            f"TIERGATE_{str(cause['loc'][0]).upper()}: {cause['msg'].removeprefix('Value error, ')}"
            for cause in error.errors()
        )
        raise Invalid(". ".join(causes)) from None
