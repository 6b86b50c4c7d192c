"""An upstream's own certificates: whom the gateway trusts there, and who it says that it is."""

import ssl
import tempfile
from pathlib import Path

from msgspec import Struct

from policies.values.errors import Invalid


class Tls(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each is PEM text. `ca` is trusted beside the usual roots."""

    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        if bool(self.cert) != bool(self.key):
            raise ValueError("give both `cert` and `key`, or neither")

    def __repr__(self) -> str:
        return "<Tls>"

    def add_to(self, context: ssl.SSLContext) -> None:
        try:
            if self.ca:
                context.load_verify_locations(cadata=_pem(self.ca).decode())
        except (ssl.SSLError, ValueError):
            raise Invalid(
                "ca: it must be the PEM text of certificates, not a file's name"
            ) from None
        if not (self.cert and self.key):
            return
        # Python reads a key only from a file.
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder) / "pair.pem").write_bytes(_pem(f"{self.cert}\n{self.key}"))
            try:
                context.load_cert_chain(file, password="")
            except ssl.SSLError as error:
                if error.reason == "KEY_VALUES_MISMATCH":
                    raise Invalid("key: it is not the key of `cert`") from None
                raise Invalid("cert and key: they must be PEM text, with no passphrase") from None


def _pem(text: str) -> bytes:
    """A bundle's comments may be in any language, and OpenSSL wants each line at its margin."""
    return "\n".join(line.strip() for line in text.splitlines()).encode("ascii", "ignore")
