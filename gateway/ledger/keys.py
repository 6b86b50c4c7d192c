"""The ledger's own key, for sealing redacted values and for keying digests.

It is made once, and stored sealed by the operator's key. So rotating that one changes no call.
"""

import secrets
from base64 import urlsafe_b64encode
from contextlib import suppress
from typing import TypeVar

import structlog
from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncEngine
from sqlmodel.ext.asyncio.session import AsyncSession

from gateway.ledger.tables import LedgerKeyRow
from tool_registry.credentials import Vault, derive_key
from tool_registry.transactions import transaction

Text = TypeVar("Text", str, str | None)

# A sealed text is still JSON, for a replica of the previous release that reads it.
SEALED, _END = '{"tiergate_sealed":"', '"}'
LOST = (
    "The ledger's key was sealed with a TIERGATE_SECRET_KEY that the gateway now lacks. "
    "Add that key again, or give it up with `tiergate reseal --replace-lost-key`."
)
_PURPOSE = "ledger"

log = structlog.get_logger()


class LedgerKey:
    def __init__(self, secret: str, *, is_lost: bool = False) -> None:
        self.for_digests, self.is_lost = derive_key(secret, "ledger digests"), is_lost
        self._fernet = Fernet(urlsafe_b64encode(derive_key(secret, "ledger texts")))

    def seal(self, text: Text, *, when: bool = True) -> Text:
        if text is None or not when:
            return text
        return SEALED + self._fernet.encrypt(text.encode()).decode() + _END

    def open(self, stored: Text) -> Text:
        """What is not sealed, or not with this key, comes back as it is."""
        if stored is not None and stored.startswith(SEALED):
            with suppress(InvalidToken):
                return self._fernet.decrypt(stored[len(SEALED) : -len(_END)].encode()).decode()
        return stored


async def read_sealed_key(engine: AsyncEngine, vault: Vault) -> str:
    async with transaction(engine) as session:
        if (row := await session.get(LedgerKeyRow, 1)) is None:
            made = vault.seal({"key": secrets.token_hex(32)}, _PURPOSE)
            first = insert(LedgerKeyRow).values(id=1, sealed=made)
            await session.exec(first.on_conflict_do_nothing())
            row = await session.get_one(LedgerKeyRow, 1)
    return row.sealed


def open_key(sealed: str, vault: Vault) -> LedgerKey:
    if opened := vault.open(sealed, _PURPOSE):
        return LedgerKey(opened["key"])
    log.error("ledger key lost", cause=LOST)
    return LedgerKey(_stand_in(vault), is_lost=True)


async def reseal_key(session: AsyncSession, vault: Vault, *, replace_lost: bool) -> bool:
    """Whether the ledger has a key that the newest one opens."""
    if (row := await session.get(LedgerKeyRow, 1)) is None:
        return True
    sealed = vault.reseal(row.sealed)
    if sealed is None and replace_lost:
        sealed = vault.seal({"key": _stand_in(vault)}, _PURPOSE)
    row.sealed = sealed or row.sealed
    return sealed is not None


def _stand_in(vault: Vault) -> str:
    """The same on every replica, so that what is sealed meanwhile can be read."""
    return derive_key(vault.newest, "ledger stand-in").hex()
