"""Between the structs of `policies` and the text that their rows hold."""

import msgspec

from policies.calls import CallRecord
from policies.escalations import Escalation
from policies.loops.history import History
from policies.runs import Run
from policies.usage import AgentUsage

_encode = msgspec.json.Encoder().encode

load_call = msgspec.json.Decoder(CallRecord).decode
load_escalation = msgspec.json.Decoder(Escalation).decode
load_run = msgspec.json.Decoder(Run).decode
load_history = msgspec.msgpack.Decoder(History).decode
dump_history = msgspec.msgpack.Encoder().encode
load_usage = msgspec.json.Decoder(AgentUsage).decode


def dump(document: CallRecord | Escalation | Run | AgentUsage) -> str:
    return _encode(document).decode()
