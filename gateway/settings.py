"""What an operator sets through `TIERGATE_` variables."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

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

from policies.access.claims import ClaimRule
from policies.values.documents import parse
from policies.values.errors import Invalid, Refused
from policies.values.json_values import decode_json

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


def _read_rules(rules: str | None) -> list[ClaimRule]:
    try:
        document = decode_json((rules or "[]").encode(), what="It", max_depth=16)
        return parse(document, list[ClaimRule])
    except Refused as error:
        raise ValueError(str(error)) from None


CommaSeparated = Annotated[list[str], NoDecode, BeforeValidator(_split)]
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
        if not _read_rules(rules) and others.data.get("oidc_issuer"):
            raise ValueError(
                'give some, as in [{"when": {"groups": "ops"}, "roles": ["approver"]}]'
            )
        return rules

    @cached_property
    def claim_rules(self) -> list[ClaimRule]:
        return _read_rules(self.oidc_rules)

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


def load_settings() -> Settings:
    """Read the environment. `Invalid` names each wrong variable, and never its value."""
    try:
        return Settings()
    except ValidationError as error:
        causes = (
            f"TIERGATE_{str(cause['loc'][0]).upper()}: {cause['msg'].removeprefix('Value error, ')}"
            for cause in error.errors()
        )
        raise Invalid(". ".join(causes)) from None
