"""A bad call is told its cause and changes nothing. An oversized result is cut off."""

import gzip
import json

import pytest

from tests.support.gateway import Gateway
from tests.support.upstream import hang, reply

CALLS = "/v1/tools/update/calls"
MIB = 2**20


@pytest.fixture(scope="module")
async def strict(gateway):
    limits = {"max_argument_bytes": 100, "max_depth": 4, "max_result_bytes": 200}
    async with Gateway(gateway.database_url, **limits) as strict:
        yield strict


@pytest.fixture(autouse=True)
async def update(project):
    await project.tool("update", "mutation")


def nested(levels):
    return b'{"arguments":' + b'{"a":' * levels + b"1" + b"}" * (levels + 1)


def of_size(size, letter="x"):
    return {"a": letter * ((size - len('{"a":""}')) // len(letter.encode()))}


def refusal(answer):
    assert (answer["executed"], answer["retryable"]) == ("no", False)
    assert answer["next_action"]
    return answer["status"], answer.code


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b" \n", "empty"),
        (b'{"arguments": {', "JSON"),
        (b'{"arguments": {}} and more', "byte"),
        (b'{"arguments": {"a": NaN}}', "byte"),
        (b'{"arguments": {"a": "\xff"}}', "JSON"),
        (b'{"arguments": {"a": 1e999999999}}', "1e999999999"),
        (b'{"arguments": {"a": ' + b"9" * 5000 + b"}}", "range"),
        (b"[]", "object"),
        (b"null", "object"),
        (b'{"arguments": [1]}', "arguments"),
        (b'{"arguments": 5}', "arguments"),
        (b'{"arguments": "{oops"}', "arguments"),
        (b'{"arguments": "[1]"}', "arguments"),
        (b'{"argument": {"a": 1}}', "argument"),
        (b'{"arguments": {}, "run_id": 5}', "run_id"),
        (b'{"arguments": {}, "run_id": ""}', "run id"),
        (b'{"arguments": {}, "run_id": "a\\u0000"}', "run id"),
        (b'{"arguments": {}, "note": {}}', "note"),
        (b'{"arguments": {"a": "\\ud800"}}', "surrogate"),
        (b'{"arguments": {"\\udc00": 1}}', "surrogate"),
        (b'{"arguments": "{\\"a\\": \\"\\\\ud800\\"}"}', "surrogate"),
    ],
    ids=lambda value: repr(value[:40]),
)
async def test_a_malformed_call_is_told_the_cause(project, upstream, body, cause):
    answer = await project.post(CALLS, project.agent, body)

    assert refusal(answer) == ("bad_request", 400)
    assert cause in answer["message"]
    assert not upstream.requests
    assert (await project.get("/v1/runs"))["items"] == []


@pytest.mark.parametrize("name", ["a%00b", "caf%C3%A9", "%FF", "x" * 2000], ids=lambda n: n[:9])
async def test_a_name_that_no_tool_can_have_is_unknown(project, name):
    assert refusal(await project.call(name)) == ("unknown_tool", 404)


async def test_the_wrong_method_gets_an_envelope(project):
    assert refusal(await project.get(CALLS, project.agent)) == ("bad_request", 400)


@pytest.mark.parametrize("value", ["", ".", ".."])
async def test_an_argument_cannot_lead_out_of_the_tools_path(project, upstream, value):
    await project.tool("remove", "mutation", upstream={"url": upstream.url + "/rows/{row}/x"})

    answer = await project.call("remove", {"row": value})

    assert refusal(answer) == ("invalid_arguments", 422)
    assert "row" in answer["message"]
    assert not upstream.requests


async def test_arguments_may_take_a_mebibyte(project, upstream):
    assert (await project.call("update", of_size(MIB)))["status"] == "ok"
    for size in (MIB + 1, 4 * MIB):
        answer = await project.call("update", of_size(size))
        assert refusal(answer) == ("too_large", 413)
        assert str(MIB) in answer["message"]
    assert len(upstream.requests) == 1


async def test_escapes_do_not_count_towards_the_size(project):
    body = json.dumps({"arguments": of_size(MIB, "é")}).encode()

    assert (await project.post(CALLS, project.agent, body))["status"] == "ok"


async def test_a_body_of_unstated_length_is_limited_too(project, http, strict):
    async def chunks():
        yield b'{"arguments": {}'
        yield b" " * 50_000
        yield b"}"

    headers = {"Authorization": f"Bearer {project.agent}"}
    async with http.post(strict.url + CALLS, data=chunks(), headers=headers) as response:
        assert (await response.json())["status"] == "too_large"


async def test_arguments_may_nest_sixty_four_levels(project, upstream):
    assert (await project.post(CALLS, project.agent, nested(64)))["status"] == "ok"
    for levels in (65, 100_000):
        answer = await project.post(CALLS, project.agent, nested(levels))
        assert refusal(answer) == ("too_large", 413)
        assert "64" in answer["message"]
    assert len(upstream.requests) == 1


async def test_the_limits_on_arguments_can_be_configured(project, strict):
    async def status(body):
        return (await project.post(CALLS, project.agent, body, via=strict))["status"]

    assert await status({"arguments": of_size(100)}) == "ok"
    assert await status({"arguments": of_size(101)}) == "too_large"
    assert await status({"arguments": json.dumps(of_size(101))}) == "too_large"
    assert await status(nested(4)) == "ok"
    assert await status(nested(5)) == "too_large"
    assert await status({"arguments": '{"a": [[[[1]]]]}'}) == "too_large"


async def test_a_result_within_the_limit_comes_whole(project, upstream, strict):
    upstream.script("/update", reply(body="x" * 200))

    answer = await project.call("update", via=strict)

    assert (answer["result"], answer["message"]) == ("x" * 200, None)


async def test_an_endless_result_is_cut_off_and_the_write_stands(project, upstream, strict):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n"
    upstream.script("/update", hang(after=head + b"x" * 1000))

    answer = await project.call("update", via=strict)

    assert (answer["status"], answer["executed"]) == ("ok", "yes")
    assert "cut off" in answer["message"]
    assert len(answer["result"]) <= 200
    assert (await project.call("update"))["status"] == "duplicate"


async def test_a_compressed_result_is_cut_off_at_eight_mebibytes(project, upstream):
    packed = gzip.compress(b"x" * 32 * MIB, 1)
    upstream.script("/update", reply(body=packed, headers={"Content-Encoding": "gzip"}))

    answer = await project.call("update")

    assert (answer["status"], answer["executed"]) == ("ok", "yes")
    assert "cut off" in answer["message"]
    assert len(answer["result"]) <= 8 * MIB


@pytest.mark.parametrize(
    "body",
    [b'{"a": "\\ud800"}', b"\xff\xfe\x00", b"a\x00b", b'{"a": NaN}', b"[" * 50_000 + b"]" * 50_000],
    ids=["lone surrogate", "binary", "nul", "nan", "deep"],
)
async def test_a_write_with_an_odd_result_is_still_recorded(project, upstream, body):
    upstream.script("/update", reply(body=body, headers={"Content-Type": "application/json"}))

    answer = await project.call("update")
    stored = await project.get(f"/v1/calls/{answer['call_id']}")

    assert (answer["status"], answer["executed"]) == ("ok", "yes")
    assert stored == answer
