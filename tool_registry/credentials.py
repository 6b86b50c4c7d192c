"""Keys derived from the operator's secret, and the sealing of tools' secrets with them."""

import hmac
from base64 import urlsafe_b64encode
from collections.abc import Sequence

import msgspec
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

MASK = "********"


def derive_key(secret: str, purpose: str) -> bytes:
    return HKDF(SHA256(), 32, salt=None, info=f"tiergate {purpose}".encode()).derive(
        secret.encode()
    )


class Vault:
    """Seals with the newest key, and opens with any."""

    def __init__(self, secret_keys: Sequence[str]) -> None:
        self._fernet = MultiFernet(
            [Fernet(urlsafe_b64encode(derive_key(key, "credentials"))) for key in secret_keys]
        )
        self.newest = secret_keys[0]
        self._digest_keys = [derive_key(key, "digests") for key in secret_keys]

    def seal(self, secrets: dict[str, str], origin: str | None) -> str | None:
        if not secrets:
            return None
        return self._fernet.encrypt(msgspec.json.encode((origin, secrets))).decode()

    def open(self, sealed: str | None, origin: str | None) -> dict[str, str] | None:
        """None if no key fits, or if the values were sealed for another origin."""
        if sealed is None:
            return {}
        try:
            plain = self._fernet.decrypt(sealed)
        except InvalidToken:
            return None
        sealed_for, secrets = msgspec.json.decode(plain, type=tuple[str, dict[str, str]])
        return secrets if sealed_for == origin else None

    def reseal(self, sealed: str) -> str | None:
        """The same under the newest key. None if no key fits."""
        try:
            return self._fernet.rotate(sealed).decode()
        except InvalidToken:
            return None

    def digests(self, content: bytes) -> list[str]:
        """One for each key, newest first. Keyed, because the content may hold a weak password."""
        return [hmac.digest(key, content, "sha256").hex() for key in self._digest_keys]
