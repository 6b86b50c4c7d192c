"""Calling a tool, and asking after a call."""

from codecs import BOM_UTF8
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from litestar import get, post
from litestar.params import FromPath, FromQuery
from litestar.types import ASGIApp
from msgspec import DecodeError, Meta, Struct, json

from gateway.api.guards import Visiting, allow, bearer
from gateway.api.requests import (
    AnyRequest,
    Paged,
    preferred_wait,
    read_body,
    read_bytes,
    services_of,
)
from gateway.api.responses import envelope_response
from gateway.api.views import CallView
from gateway.auth.authorization import authorize
from gateway.calls.preparation import CallRequest
from gateway.ledger.documents import NOT_STORED
from gateway.ledger.reads.call_search import CallSearch, ids_of_calls
from gateway.ledger.reads.reader import Reader
from gateway.operations.decisions import withdraw
from gateway.paging import Page
from gateway.settings import Settings
from gateway.telemetry.traces import CARRIERS
from gateway.wire.incoming import has_hung_up, header_text
from policies.access.principals import OVERSEERS, Principal, Role
from policies.replies.local_results import LocalResult
from policies.state.calls import CallRecord, CallState
from policies.state.runs import FollowedCall, Run
from policies.state.visibility import has_joined, owns_call, sees_call
from policies.values.documents import parse
from policies.values.envelope import Envelope
from policies.values.errors import Malformed, NotFound, Refused, TooLarge
from policies.values.json_values import decode_json, encode_json
from policies.values.names import check_label, check_run_id, quoted


class CallBody(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    arguments: dict[str, Any] | str = {}
    run_id: str | None = None
    note: Annotated[str, Meta(max_length=4000)] | None = None


@post(
    "/v1/tools/{name:str}/calls",
    status_code=200,
    body=CallBody,
    answers=Envelope,
    only_envelopes=True,
    reads_headers=("Idempotency-Key", "X-Run-Id", "Prefer"),
)
async def call_tool(request: AnyRequest, name: FromPath[str]) -> ASGIApp:
    """Call a tool. Every answer is an envelope."""
    services, headers = services_of(request), request.headers
    # No guard here: admission checks for revocation without a query of its own.
    credential = await bearer(headers, services)
    try:
        body, arguments, sources = await _read_call(request, services.settings)
        run_id = body.run_id
        if run_id is None and (header := headers.get("x-run-id")):
            run_id = header_text(header, "X-Run-Id")
        asked = CallRequest(
            tool=name,
            arguments=arguments,
            sources=sources,
            run_id=None if run_id is None else check_run_id(run_id),
            key=_idempotency_key(headers.get("idempotency-key")),
            note=body.note,
            wait_seconds=preferred_wait(request),
            trace={name: headers[name] for name in CARRIERS if name in headers},
            outlives_a_hang_up=True,
            has_hung_up=partial(has_hung_up, request.receive),
        )
    except Refused:
        # It will not reach admission, and a token that may not call hears only that.
        await authorize(services.registry, credential, Role.AGENT)
        raise
    return envelope_response(await services.calls.call(credential, asked))


@get("/v1/calls", guards=allow(Role.AGENT, *OVERSEERS))
async def find_calls(
    visit: Visiting,
    paging: Paged,
    label: FromQuery[str | None] = None,
    tool: FromQuery[str | None] = None,
    agent: FromQuery[str | None] = None,
    status: FromQuery[str | None] = None,
    rule: FromQuery[str | None] = None,
    since: FromQuery[str | None] = None,
    until: FromQuery[str | None] = None,
) -> Page[CallView]:
    """Calls across runs, newest first. A label is `name:value`. An agent gets its own."""
    search = CallSearch(
        label=label, tool=tool, agent=agent, status=status, rule=rule, since=since, until=until
    )
    async with visit.reading() as reader:
        ids, order = await ids_of_calls(reader, visit.caller, search)
        page = await reader.page_of_calls(ids, paging, order)
    return page.map(lambda call: CallView.of(call, with_lookups=visit.caller.reviews))


@get("/v1/calls/{call_id:str}", guards=allow(Role.AGENT, *OVERSEERS))
async def get_call(visit: Visiting, call_id: FromPath[str]) -> Envelope:
    """A call's current envelope."""
    async with visit.reading() as reader:
        call, caller = await reader.call(call_id), visit.caller
        run, followed = await _following(reader, caller, call.record)
    if not (sees_call(caller, call.record) or (run and has_joined(caller, run, followed))):
        raise NotFound(f"There is no call {quoted(call_id)}")
    if (
        run
        and followed
        and call.record.state is CallState.DONE
        and followed.is_unread_by(caller.sub)
    ):
        await visit.services.calls.note_read(call.record, run.id, caller.sub)
    envelope = call.envelope()
    return await visit.services.results.fill(envelope) if call.result == NOT_STORED else envelope


@post(
    "/v1/calls/{call_id:str}/result",
    guards=allow(Role.AGENT),
    status_code=200,
    body=LocalResult,
    answers=Envelope,
)
async def report_result(request: AnyRequest, visit: Visiting, call_id: FromPath[str]) -> ASGIApp:
    """Report what came of a `local` call that was answered `proceed`."""
    reported = await read_body(request, LocalResult, visit.services.settings.max_result_bytes)
    async with visit.reading() as reader:
        call = await reader.call(call_id)
    if not owns_call(visit.caller, call.record):
        raise NotFound(f"There is no call {quoted(call_id)}")
    return envelope_response(await visit.services.calls.report(call, reported, visit.catalog))


@post("/v1/calls/{call_id:str}/withdraw", guards=allow(Role.AGENT), status_code=200)
async def withdraw_call(visit: Visiting, call_id: FromPath[str]) -> Envelope:
    """Take back a call of your own that is held."""
    return await withdraw(visit, call_id)


async def _following(
    reader: Reader, caller: Principal, call: CallRecord
) -> tuple[Run | None, FollowedCall | None]:
    """The caller's run, and what that was told about the call."""
    try:
        run, _ = await reader.run(caller.run or call.run_id)
    except NotFound:
        return None, None
    return run, await reader.followed(run, call.id)


async def _read_call(
    request: AnyRequest, settings: Settings
) -> tuple[CallBody, dict[str, Any], tuple[bytes, ...]]:
    limit, depth = settings.max_argument_bytes, settings.max_depth
    too_large = settings.call_too_large
    raw = (await read_bytes(request, settings.max_call_bytes, too_large)).removeprefix(BOM_UTF8)
    if not raw or raw.isspace():
        raise Malformed("The body is empty")
    body = parse(decode_json(raw, what="The body", max_depth=depth, wrappers=1), CallBody)
    arguments: Any = body.arguments
    sources: tuple[bytes, ...] = (raw,)
    if isinstance(arguments, str):
        sources += (arguments.encode(),)
        what = "The string in `arguments`"
        arguments = decode_json(sources[-1], what=what, max_depth=depth)
        if not isinstance(arguments, dict):
            raise Malformed(f"{what} must hold a JSON object")
    if len(raw) > limit and len(encode_json(arguments)) > limit:
        raise TooLarge(too_large)
    return body, arguments, sources


def _idempotency_key(header: str | None) -> str | None:
    if header is None:
        return None
    key = header_text(header, "Idempotency-Key")
    if key.startswith('"'):
        with suppress(DecodeError):
            key = json.decode(key, type=str)
    return check_label(key, "Idempotency-Key")


routes = [call_tool, find_calls, get_call, report_result, withdraw_call]
