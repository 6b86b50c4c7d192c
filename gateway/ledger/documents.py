"""Between the structs of `policies` and the text that their rows hold.

During a rollout the previous release rewrites these too, and drops the fields that it does not
know. So a new field needs a default and must survive being dropped, and no default may change.
Anything more takes a new `Run.format`: an older replica answers `unavailable` for such a run.
"""

from contextlib import suppress

import msgspec
from msgspec.structs import asdict, replace

from policies.state.calls import CallRecord, Sending
from policies.state.escalations import Escalation
from policies.state.grants import Grant
from policies.state.runs import FollowedCall, Run
from policies.state.usage import AgentUsage
from policies.values.envelope import Envelope

# In place of a result that is still on its way, or was lost with its replica.
NOT_STORED = '"[The result was large, and has not been stored.]"'
_SEALED = "/sealed"
_encode = msgspec.json.Encoder().encode

_load_call = msgspec.json.Decoder(CallRecord).decode
_load_sending = msgspec.json.Decoder(Sending).decode
load_followed = msgspec.json.Decoder(FollowedCall).decode
load_escalation = msgspec.json.Decoder(Escalation).decode
load_grant = msgspec.json.Decoder(Grant).decode
load_run = msgspec.json.Decoder(Run).decode
load_usage = msgspec.json.Decoder(AgentUsage).decode


class _BriefEnvelope(Envelope, omit_defaults=True):
    """An agent is shown every field, and the ledger can do without those left unset."""


def dump(document: object) -> str:
    return _encode(document).decode()


def dump_run(run: Run) -> str:
    """Postgres logs less of a row whose end is unchanged, padding between its columns included.

    That padding stays the same if this text's size is always a multiple of four bytes.
    """
    document = _encode(run)
    return "{" + " " * (-len(document) % 4) + document[1:].decode()


def dump_call(call: CallRecord) -> str:
    """Flat, and with the flag that release 0.1.0 reads."""
    # That release would resend a retry under its first key, and send sealed arguments as they are
    # stored. With another digest it does neither, and it keeps that digest when it rewrites a call.
    digest = call.tool_digest
    if call.retries or call.sealed:
        digest += f"/{call.retries}{_SEALED if call.sealed else ''}"
    verdict = call.verdict and _BriefEnvelope(**asdict(call.verdict))
    flat = replace(call, sending=None, retries=0, sealed=False, tool_digest=digest, verdict=verdict)
    members = _encode(flat)[:-1]
    if call.frees_key:
        members += b',"frees_key":true'
    return (members + (b"," + _encode(call.sending)[1:] if call.sending else b"}")).decode()


def load_call(document: str) -> CallRecord:
    call = _load_call(document)
    if '"sender":' in document:
        # A label may have that name too.
        with suppress(msgspec.ValidationError):
            call.sending = _load_sending(document)
    call.tool_digest, _, marks = call.tool_digest.partition("/")
    call.retries, call.sealed = int(marks.removesuffix(_SEALED) or 0), marks.endswith(_SEALED)
    return call


def person_as_stored(person: str | None) -> str | None:
    """How a call's document names the person whom it is for."""
    return None if person is None else f'"on_behalf_of":{_encode(person).decode()}'
