"""What an erasure takes, and what it leaves so that duplicates and limits still hold.

A call with the label loses its arguments, result, lookups, labels and free text. Anything else
loses only the value, wherever that stands as a whole word. A call that loses anything keeps its
fingerprint only under the ledger's key, so a later request looks for its twins in both forms.
"""

import re
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from policies.state.calls import Call, CallRecord, CallState
from policies.values.fingerprints import fingerprint
from policies.values.json_values import decode_stored, encode_json

ERASED = "[erased]"
# In a stored document, the members that people, agents or tools wrote. The rest are names and ids.
_FREE_TEXT = {"note", "message", "failure", "reason", "decision_reason", "detail", "progress"}
# These lose only the value, even in a call with the label.
_MAY_QUOTE = {
    *("next_action", "labels", "repaired", "edited_arguments", "when", "goal", "end_reason"),
    *("pauses", "what", "on_behalf_of", "aliases", "acts_for", "cwd", "folder"),
    *("headers", "connect_url"),
}
# What neither JSON nor a URL spells in another way.
_PLAIN_RUN = re.compile(r"[a-z0-9_.-]+")


class Eraser:
    def __init__(self, value: str, key: bytes) -> None:
        self._key = key
        # A short value turns up by chance, as an amount or a word, in what is about others.
        self.searches = len(value) >= (6 if value.isdigit() else 4)
        # Any text that mentions the value has this, once its ASCII letters are lowered.
        self.needle: str = max(_PLAIN_RUN.findall(value.encode().lower().decode()) or [""], key=len)
        in_json = encode_json(value).decode()[1:-1]
        spellings = "|".join(map(re.escape, {value, in_json, quote(value, safe="")}))
        # After an escape such as `\n` or `%20`, a letter or a digit still begins a word.
        begins = r"(?:(?<![a-z0-9])|(?<=\\[nrt])|(?<=%[0-9a-f]{2}))"
        self._mention = re.compile(rf"{begins}(?:{spellings})(?![a-z0-9])", re.IGNORECASE)

    def mentions(self, text: str | None) -> bool:
        return self.searches and text is not None and self._mention.search(text) is not None

    def from_json(self, text: str | None) -> str | None:
        """Any JSON less the value, and the very same text if it has none."""
        if text is None or not self.searches:
            return text
        before = decode_stored(text)
        after = self._from(before)
        return text if after == before else encode_json(after).decode()

    def from_document(self, text: str, *, labelled: bool = False) -> str:
        """One of the ledger's own documents, which must stay readable."""
        before = decode_stored(text)
        after = self._from_members(before, labelled)
        return text if after == before else encode_json(after).decode()

    def disguise(self, call: CallRecord, person: str | None, *, labelled: bool) -> None:
        """For a call that `from_document` has been over. `person` is whom it was for."""
        prints = (call.fingerprint, call.asked)
        if not call.erased:
            prints = _keyed(prints, self._key)
        if person != call.on_behalf_of:
            # The digest stands in for the name, so that it is still no twin of other people's.
            prints, call.on_behalf_of = _keyed(prints, self._key, person), None
        call.erased, (call.fingerprint, call.asked) = True, (prints[0] or "", prints[1])
        call.labels, call.edited_arguments = {} if labelled else call.labels, None
        if labelled and call.verdict is not None:
            call.verdict.headers = {}
        if call.verification is not None:
            call.verification.next_at = call.due_at = None

    def idempotency_key(self, text: str) -> str:
        return _erased_key(text, self._key)

    def _from_members(self, value: Any, labelled: bool) -> Any:
        if isinstance(value, list):
            return [self._from_members(item, labelled) for item in value]
        if not isinstance(value, dict):
            return value
        members = {}
        for name, item in value.items():
            if labelled and name in _FREE_TEXT and isinstance(item, str):
                members[name] = ERASED
            elif name in _FREE_TEXT or name in _MAY_QUOTE:
                members[name] = self._from(item) if self.searches else item
            else:
                members[name] = self._from_members(item, labelled)
        return members

    def _from(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._from(name): self._from(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._from(item) for item in value]
        if isinstance(value, str):
            return self._mention.sub(ERASED, value)
        return ERASED if type(value) is int and self._mention.fullmatch(str(value)) else value


def is_settled(call: CallRecord) -> bool:
    """Any other still needs its arguments, to be decided, sent or checked."""
    return call.state is CallState.DONE


def with_erased_forms(call: Call, key: bytes) -> Call:
    keyed = fingerprint(call.fingerprint, key=key)
    person = call.caller.on_behalf_of
    return replace(
        call,
        erased_as=(keyed, fingerprint(keyed, person, key=key)) if person else (keyed,),
        erased_key=call.key and _erased_key(call.key, key),
    )


def _keyed(prints: tuple[str | None, str | None], key: bytes, *more: str | None) -> tuple[Any, Any]:
    own, asked = (each and fingerprint(each, *more, key=key) for each in prints)
    return own, asked


def _erased_key(text: str, key: bytes) -> str:
    # No request can have a key with a line break.
    return text if text.startswith("\n") else f"\n{fingerprint(text, key=key)}"
