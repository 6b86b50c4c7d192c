import asyncio
import gzip
import json
import socket
import time
import tracemalloc

import pytest

from gateway.network import Network
from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest
from policies.config.error_rules import ErrorRule, When
from policies.config.tiers import Tier
from policies.replies.reply import Fault
from tests.support.upstream import hang, reply, reset

WRITE = Tier.FINANCIAL
NEVER_LEFT = ("unavailable", "no", True)
UNKNOWN = ("outcome_unknown", "unknown", False)


def verdict(outcome):
    return outcome.status, outcome.executed, outcome.may_resend


def half_of(status):
    return b'HTTP/1.1 %d X\r\nContent-Length: 99\r\n\r\n{"id": ' % status


def whole(kind, body):
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


@pytest.fixture
def silent_socket():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


async def test_a_refused_connection_may_be_retried_on_any_tier(call, silent_socket):
    outcome = await call(WRITE, url=f"http://127.0.0.1:{silent_socket.getsockname()[1]}")
    assert verdict(outcome) == NEVER_LEFT
    assert outcome.unhealthy


async def test_a_timeout_while_connecting_sent_nothing(call, silent_socket):
    silent_socket.listen()
    url = f"https://127.0.0.1:{silent_socket.getsockname()[1]}"
    outcome = await call(WRITE, url=url, timeout=0.05)
    assert verdict(outcome) == NEVER_LEFT
    assert "connecting timed out" in outcome.message


async def test_a_failed_tls_handshake_sent_nothing(call, upstream):
    outcome = await call(WRITE, url=upstream.url.replace("http:", "https:"))
    assert verdict(outcome) == NEVER_LEFT
    assert "TLS" in outcome.message


async def test_a_name_that_does_not_resolve_sent_nothing(call, monkeypatch):
    async def no_such_name(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    monkeypatch.setattr("aiohttp.resolver.DefaultResolver.resolve", no_such_name)
    outcome = await call(WRITE, url="http://api.invalid/")
    assert verdict(outcome) == NEVER_LEFT
    assert "did not resolve" in outcome.message


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "DELETE"])
async def test_a_write_cut_off_on_a_reused_connection_is_sent_once(call, upstream, method):
    upstream.script("/tool", reply(), reset(), reply())
    await call(WRITE, method=method)
    assert verdict(await call(WRITE, method=method)) == UNKNOWN
    first, second = upstream.requests
    assert first.client_port == second.client_port


@pytest.mark.parametrize(
    ("tier", "key", "expected"),
    [
        (Tier.READ_ONLY, None, ("timeout", "unknown", True)),
        (Tier.COMPUTE, None, ("timeout", "unknown", False)),
        (WRITE, "Idempotency-Key", ("timeout", "unknown", True)),
        (WRITE, None, UNKNOWN),
    ],
)
async def test_a_timeout_after_sending_is_unsure(call, upstream, tier, key, expected):
    upstream.script("/tool", reply(), hang())
    # With a connection open already, the time cannot run out while connecting.
    await call(tier, idempotency_header=key)
    assert verdict(await call(tier, idempotency_header=key, timeout=0.05)) == expected


@pytest.mark.parametrize(
    ("tier", "answer", "expected"),
    [
        (Tier.READ_ONLY, half_of(200), ("unavailable", "no", True)),
        (WRITE, half_of(200), UNKNOWN),
        (WRITE, half_of(201), ("ok", "yes", False)),
        (WRITE, half_of(404), ("not_found", "no", False)),
        (WRITE, b"not http\r\n\r\n", UNKNOWN),
    ],
)
async def test_an_answer_that_breaks_off_counts_for_what_it_proves(
    call, upstream, tier, answer, expected
):
    upstream.script("/tool", reset(after=answer))
    outcome = await call(tier)
    assert verdict(outcome) == expected
    assert outcome.message


async def test_a_creation_whose_body_stalls_was_executed(call, upstream):
    upstream.script("/tool", hang(after=half_of(201)))
    outcome = await call(WRITE, timeout=1)
    assert verdict(outcome) == ("ok", "yes", False)
    assert "cut short" in outcome.message


async def test_a_broken_answer_is_unsure_if_a_rule_needed_its_body(call, upstream):
    upstream.script("/tool", reset(after=half_of(201)))
    errors = (ErrorRule(when=When(pointer="/resultCode", equals="Refused")),)
    assert verdict(await call(WRITE, errors=errors)) == UNKNOWN


async def test_a_result_at_the_limit_is_whole_and_one_past_it_is_cut(call, upstream):
    upstream.script("/tool", reply(body="x" * 100_000), reply(body="x" * 100_001))
    whole, cut = await call(WRITE), await call(WRITE)
    assert whole.message is None
    assert verdict(cut) == ("ok", "yes", False)
    assert "cut off at 100000 bytes" in cut.message
    assert json.loads(whole.result) == json.loads(cut.result) == "x" * 100_000


async def test_an_endless_result_is_cut_as_it_streams(call, upstream):
    upstream.script("/tool", hang(after=b"HTTP/1.1 200 OK\r\n\r\n" + b"x" * 200_000))
    assert "cut off" in (await call()).message


async def test_a_decompression_bomb_takes_bounded_memory(call, upstream):
    bomb = gzip.compress(b"x" * 100_000_000)
    upstream.script("/tool", reply(body=bomb, headers={"Content-Encoding": "gzip"}))
    tracemalloc.start()
    try:
        outcome = await call(WRITE)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert verdict(outcome) == ("ok", "yes", False)
    assert peak < 10_000_000


@pytest.mark.parametrize("status", [302, 303, 307])
@pytest.mark.parametrize(
    ("tier", "expected"), [(WRITE, UNKNOWN), (Tier.READ_ONLY, ("tool_error", "no", False))]
)
async def test_a_redirect_is_reported_and_not_followed(call, upstream, status, tier, expected):
    upstream.script("/tool", reply(status, headers={"Location": "/moved?signature=abc"}))
    outcome = await call(tier)
    assert verdict(outcome) == expected
    assert "a redirect to /moved," in outcome.message
    assert not upstream.seen("/moved")


async def test_the_upstreams_key_is_the_call_id(call, upstream):
    await call(WRITE, idempotency_header="X-Request-Key")
    assert upstream.requests[0].headers["X-Request-Key"] == "call-1"


async def test_interim_answers_are_not_taken_for_the_outcome(call, upstream):
    interim = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
    final = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n42"
    upstream.script("/tool", reset(after=interim + final), reset(after=interim))
    assert (await call(WRITE)).result == "42"
    assert verdict(await call(WRITE)) == UNKNOWN


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json; a*", '"é"'.encode()),
        ("text/plain; " + "(" * 5000, "é".encode()),
        ('Text/Plain ; a*; Charset="ISO-8859-1"', "é".encode("latin-1")),
        ("nonsense", "é".encode()),
    ],
    ids=range(4),
)
async def test_an_odd_content_type_does_not_cost_a_write_its_answer(call, upstream, kind, body):
    upstream.script("/tool", reset(after=whole(kind, body)))
    outcome = await call(WRITE)
    assert (outcome.executed, outcome.result) == ("yes", '"é"')


async def test_one_tools_headers_do_not_go_with_anothers_call_to_that_server(call, upstream):
    await call(WRITE, {"a": 1}, headers={"Authorization": "Bearer secret", "accept": "text/csv"})
    await call(WRITE, method="GET")
    first, second = (request.headers for request in upstream.requests)
    assert (first["Authorization"], first.getall("Accept")) == ("Bearer secret", ["text/csv"])
    assert sorted(second) == ["Accept", "Accept-Encoding", "Host", "User-Agent"]
    assert (second["Accept"], f"http://{second['Host']}") == ("*/*", upstream.url)


async def test_cookies_are_not_kept(call, upstream):
    upstream.script("/", reply(headers={"Set-Cookie": "user=alice"}))
    for _ in range(2):
        await call(url=upstream.url.replace("127.0.0.1", "localhost"))
    assert "Cookie" not in upstream.requests[1].headers


async def test_a_proxy_in_the_environment_is_ignored(call, upstream, monkeypatch, silent_socket):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{silent_socket.getsockname()[1]}")
    monkeypatch.setenv("no_proxy", "")
    assert (await call()).status == "ok"


async def test_slow_calls_do_not_queue_for_connections(call, upstream):
    release = asyncio.Event()
    upstream.script("/tool", reply(until=release))
    calls = asyncio.gather(*(call() for _ in range(150)))
    await upstream.wait_for("/tool", 150)
    release.set()
    assert {outcome.status for outcome in await calls} == {"ok"}


async def test_an_unsafe_write_does_not_trust_an_idle_connection(call, upstream):
    await call(WRITE)
    await asyncio.sleep(1.1)
    await call(WRITE)
    first, second = upstream.requests
    assert first.client_port != second.client_port


async def test_cancellation_is_not_swallowed(call, upstream):
    upstream.script("/tool", hang())
    task = asyncio.create_task(call())
    await upstream.wait_for("/tool")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_sender_that_was_frozen_past_its_time_sends_nothing(upstream):
    def request(path):
        return HttpRequest(method="POST", url=upstream.url + path, headers={}, body=b"{}")

    def a_timer_that_is_late(_):
        return asyncio.timeout(None)

    async with HttpSender(HostRules(), max_result_bytes=100) as sender:
        # At its first wait, which is for the connection.
        asyncio.get_running_loop().call_soon(time.sleep, 0.2)
        frozen = await sender.send(
            request("/pay"), timeout_seconds=0.1, safe=False, time_limit=a_timer_that_is_late
        )
        await sender.send(request("/later"), timeout_seconds=30, safe=False)

    assert (frozen.fault, upstream.seen("/pay")) == (Fault.NEVER_LEFT, [])


async def test_what_a_server_had_not_taken_in_time_is_never_sent():
    body, accepted = bytes(32 * 2**20), asyncio.Queue()
    server = await asyncio.start_server(lambda *ends: accepted.put_nowait(ends), "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/pay"

    async with HttpSender(HostRules(), max_result_bytes=100) as sender:
        request = HttpRequest(method="POST", url=url, headers={}, body=body)
        stalled = await sender.send(request, timeout_seconds=0.3, safe=False)
        reader, writer = await accepted.get()
        received = await reader.read()
    writer.close()
    server.close()

    assert stalled.fault is Fault.TIMED_OUT
    assert 0 < len(received) < len(body)


async def test_the_rest_of_a_large_request_that_was_answered_early_holds_up_no_other():
    connections = []

    async def answer_after_the_head(reader, writer):
        connections.append(writer)
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")

    server = await asyncio.start_server(answer_after_the_head, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/pay"

    async with HttpSender(HostRules(), max_result_bytes=100) as sender:
        replies = [
            await sender.send(
                HttpRequest(method="POST", url=url, headers={}, body=body),
                timeout_seconds=5,
                safe=False,
            )
            for body in (bytes(32 * 2**20), b"{}")
        ]
    for each in (*connections, server):
        each.close()

    assert [each.status for each in replies] == [413, 413]


async def test_a_post_without_a_body_still_names_a_type(sender, upstream):
    request = HttpRequest(method="POST", url=f"{upstream.url}/tool", headers={}, body=None)
    await sender.send(request, timeout_seconds=30, safe=False)
    headers = upstream.requests[0].headers
    assert (headers["Content-Type"], headers["Content-Length"]) == ("application/octet-stream", "0")


async def test_a_proxy_is_told_who_asks_for_a_tunnel_and_none_of_the_tools_headers():
    heads = []

    async def refuse(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.close()

    proxy = await asyncio.start_server(refuse, "127.0.0.1", 0)
    address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    headers = {"Authorization": "Bearer secret"}
    request = HttpRequest(method="POST", url=f"https://{address}/pay", headers=headers, body=b"{}")

    async with HttpSender(HostRules(), Network(f"http://{address}"), max_result_bytes=1) as sender:
        await sender.send(request, timeout_seconds=30, safe=False)
    proxy.close()

    assert b"User-Agent: tiergate\r\n" in heads[0]
    assert b"secret" not in heads[0]
