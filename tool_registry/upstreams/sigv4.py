"""AWS Signature Version 4, for an HTTP upstream."""

from typing import Annotated

from msgspec import Meta, Struct

_Name = Annotated[str, Meta(pattern=r"^[\w.-]+\Z")]


class AwsSigning(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    service: _Name
    region: _Name
    # Without these, the gateway signs as itself, if its operator allows that.
    access_key_id: _Name | None = None
    secret_access_key: str | None = None
    session_token: Annotated[str, Meta(pattern=r"^[!-~]+\Z")] | None = None

    def __post_init__(self) -> None:
        if bool(self.access_key_id) != bool(self.secret_access_key):
            raise ValueError("give both `access_key_id` and `secret_access_key`, or neither")

    def __repr__(self) -> str:
        return f"<AwsSigning {self.service}>"
