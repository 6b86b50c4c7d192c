"""Writing a run as one line of a replay file, a call at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.replay.recordings import MAX_DEPTH, CallDetails, RunDetails
from policies.state.calls import CallRecord
from policies.state.runs import Run
from policies.values.envelope import Status
from policies.values.errors import Refused
from policies.values.json_values import decode_json, decode_stored, encode_json
from policies.values.redaction import Redactor


class Export:
    def __init__(self, run: Run) -> None:
        self._run, self._redactor, self._separator = run, Redactor(), b""

    def head(self) -> bytes:
        run = self._run
        details = RunDetails(
            agent=run.agent,
            agents=run.agents,
            implicit=run.implicit,
            profile=run.profile,
            folder=run.folder,
            budget=run.budget,
            extension=run.first_extension or run.extension,
        )
        return encode_json({"id": run.id, "tiergate": details})[:-1] + b',"calls":['

    def tail(self) -> bytes:
        return b"]}\n"

    def call(
        self,
        record: CallRecord,
        arguments: str,
        result: str | None,
        lookups: dict[str, Any],
        tool: Tool | None,
        redactions: Mapping[str, Sequence[str]],
    ) -> bytes:
        envelope, redact = record.envelope(), redactions.get(record.tool, ())
        failed = envelope.status not in (Status.OK, Status.DUPLICATE)
        answer = encode_json(record.failure or envelope.message).decode() if failed else result
        values = [decode_stored(arguments), _readable(answer or "null", secret=bool(redact))]
        # One that its tool no longer makes is left out, since what it redacts is not known.
        sources = {name: each.tool for name, each in tool.lookups.items()} if tool else {}
        names = [name for name in lookups if name in sources]
        values += [
            self._redactor.redact(redactions.get(sources[n], ()), lookups[n])[0] for n in names
        ]
        if redact:
            values = self._redactor.redact(redact, *values)
        # A tool may have come to redact its amount since.
        secret = record.amount_is_secret or (tool is not None and tool.redacts_amount)
        if failed and secret and isinstance(values[1], str):
            values[1] = self._redactor.without_numbers(values[1])
        tool = tool or Tool(name=record.tool, tier=Tier.READ_ONLY)
        ran = record.answered_at is not None
        call = {
            "tool": record.tool,
            "tier": record.tier or tool.tier,
            "arguments": values[0],
            "result": values[1],
            **({"lookups": dict(zip(names, values[2:], strict=True))} if names else {}),
            "is_error": failed,
            "at": record.created_at,
            "tiergate": CallDetails(
                polling=tool.polling,
                idempotent=tool.idempotent,
                repeatable=tool.repeatable,
                effect=tool.effect,
                cost_usd=tool.cost_usd,
                policy=tool.overrides,
                agent=None if record.agent == self._run.agent else record.agent,
                person=record.on_behalf_of and self._redactor.placeholder(record.on_behalf_of),
                groups=record.groups,
                hook=record.hook and replace(record.hook, use_id=None),
                status=envelope.status,
                executed=envelope.executed,
                retry_after_seconds=envelope.retry_after_seconds,
                seconds=max((record.answered_at or 0) - record.created_at, 0),
                ran=ran,
                screened_out=record.screened_out,
                held=bool(record.escalation),
                reported=record.reported,
            ),
        }
        separator, self._separator = self._separator, b","
        return separator + encode_json(call)


def _readable(result: str, *, secret: bool) -> Any:
    """A result that a replay would refuse as JSON, such as 1e999, must not spoil its file."""
    try:
        return decode_json(result.encode(), what="The result", max_depth=MAX_DEPTH)
    except Refused:
        return "[redacted]" if secret else result
