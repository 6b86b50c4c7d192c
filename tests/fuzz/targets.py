"""The parsers that are our own, each with what must hold of it for any input at all."""

import json
import os
import shlex
import tempfile
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import msgspec

from gateway.database.urls import read_url
from gateway.mcp.messages import Message
from gateway.network import Network
from gateway.upstreams.event_stream import EventStream
from gateway.upstreams.hosts import HostRules
from gateway.upstreams.scrubbing import scrub, secrets_in
from policies.config.tiers import Tier
from policies.config.tools import Tool
from policies.expressions.addresses import email_domains, url_host
from policies.expressions.engine import compiled
from policies.expressions.inputs import Failed
from policies.expressions.paths import UNKNOWN, shell_deletes
from policies.expressions.shell import shell_commands, shell_kind
from policies.expressions.sql import KINDS, sql_kind
from policies.loops.actions import describe_action
from policies.loops.results import observe
from policies.preparation.likeness import Deed
from policies.preparation.repair import repair
from policies.replies.classification import classify
from policies.replies.reply import TELLING_HEADERS, Reply
from policies.values.clipping import clip_json
from policies.values.errors import Invalid, Refused
from policies.values.fingerprints import fingerprint
from policies.values.json_values import decode_json, encode_json
from policies.values.listed_schemas import for_vendors
from policies.values.money import read_amount
from policies.values.schemas import ArgumentSchema
from tool_registry.offline import read_project
from tool_registry.upstreams.urls import parse_url

_TOOLS = [
    Tool(name=name, tier=tier) for name, tier in (("find", Tier.READ_ONLY), ("pay", Tier.FINANCIAL))
]
_NUMBER, _LIST = {"type": "integer"}, {"type": "array", "items": {"type": "number"}}
_SCHEMA = ArgumentSchema({"properties": {"n": _NUMBER, "l": _LIST, "b": {"type": "boolean"}}})
_SECRET = "s3cr3t/k+y"
_STATUSES = (200, 202, 400, 403, 409, 429, 500, 503)


def _text(data):
    return data.decode(errors="ignore")


def _json(data):
    return decode_json(data, what="It", max_depth=64)


def shell(data):
    text = _text(data)
    assert shell_kind(text) in ("read", "write")
    # Nothing that follows can be hidden, and nothing that is unreadable is a read.
    if shell_kind(f"rm -rf x\n{text}") != "write":
        raise AssertionError("a write was lost")
    try:
        shell_commands(text)
    except ValueError:
        assert shell_kind(text) == "write"
    with suppress(ValueError):
        assert all(path.startswith("/") or path == UNKNOWN for path in shell_deletes(text, "/home"))
    if "\0" not in text:
        with suppress(ValueError):
            assert shell_commands(f"echo {shlex.quote(text)}") == [["echo", text]]


def sql(data):
    text = _text(data)
    for dialect in (None, "postgres"):
        assert sql_kind(text, dialect) in KINDS
        assert sql_kind(f"DELETE FROM t; {text}", dialect) != "read"


def addresses(data):
    text = _text(data)
    with suppress(ValueError):
        assert all(each == each.lower() and "@" not in each for each in email_domains(text))
    with suppress(ValueError):
        assert (host := url_host(text)) == host.lower()
        assert not set(host) & set("@/\\ ")


def expression(data):
    with suppress(Invalid, Failed):
        compiled(_text(data)).evaluate({"args": {"a": [1, "x"], "n": 5, "o": {"k": None}}})


def arguments(data):
    try:
        value = _json(data)
    except Refused:
        return
    text = encode_json(value)
    assert fingerprint(_json(text)) == fingerprint(value)
    assert _json(text) == json.loads(data, parse_float=Decimal)
    json.loads(clip_json(text.decode(), 20))
    with suppress(Invalid):
        assert read_amount(value) >= 0
    with suppress(Refused):
        Message(value).run_id({}, {})
    for tool in _TOOLS if isinstance(value, dict) else ():
        Deed(tool, value, b"").likeness()
        describe_action(tool, value, fingerprint(value), None)
    if isinstance(value, dict) and not _SCHEMA.accepts(value):
        with suppress(Invalid):
            assert _SCHEMA.accepts(repair(_SCHEMA, value)[0])


def schema(data):
    try:
        if not isinstance(document := _json(data), dict):
            return
        (given := ArgumentSchema(document)).compile()
    except Refused:
        return
    assert not for_vendors(given, aliased=True).keys() & {"anyOf", "oneOf", "allOf", "$ref"}
    with suppress(Invalid):
        repair(given, {"a": "5", "b": None, "c": "[1]"})


def reply(data):
    head, _, body = data[1:].partition(b"\n")
    choice = data[0] if data else 0
    headers = dict.fromkeys(TELLING_HEADERS, _text(head)) if head else {}
    given = Reply(status=_STATUSES[choice % 8], headers=headers, body=body, mcp=choice & 8 > 0)
    for tool in _TOOLS:
        outcome = classify(given, tool, 2e9)
        if outcome.result is not None:
            msgspec.json.decode(outcome.result, type=msgspec.Raw)
        observe(describe_action(tool, {"id": "item"}, "0" * 32, None), outcome)


def events(data):
    whole, stream, size = EventStream().feed(data), EventStream(), len(data) % 5 + 1
    pieces = (data[start : start + size] for start in range(0, len(data), size))
    assert [event for piece in pieces for event in stream.feed(piece)] == whole


def secrets(data):
    known = secrets_in((("Authorization", f"Bearer {_SECRET}"),))
    assert _SECRET.encode() not in scrub(data.replace(b"%", _SECRET.encode()), known)


def urls(data):
    text = _text(data)
    with suppress(Invalid):
        read_url(text)
    with suppress(ValueError):
        HostRules(["example.com"]).refusal(parse_url(text).origin.partition("//")[2])
    with suppress(Invalid):
        HostRules(["example.com"]).check_url(text)
    with suppress(ValueError):
        HostRules([text])
    with suppress(ValueError):
        Network(text)


def manifest(data):
    file = Path(tempfile.gettempdir()) / f"tiergate-fuzz-{os.getpid()}.yaml"
    file.write_bytes(data)
    try:
        with suppress(Refused):
            read_project([file], {})
    finally:
        file.unlink()


TARGETS = {
    target.__name__: target
    for target in (
        shell,
        sql,
        addresses,
        expression,
        arguments,
        schema,
        reply,
        events,
        secrets,
        urls,
        manifest,
    )
}
