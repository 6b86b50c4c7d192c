"""A service that we did not write works as an upstream."""

import subprocess
import sys

import pytest

from tests.support.gateway import answers_ok, eventually, free_port

SECRET = "sk-live-0123456789abcdef"


@pytest.fixture(scope="module")
async def httpbin():
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "httpbin.core", "--host", "127.0.0.1", "--port", str(port)]

    async def is_up():
        assert process.poll() is None
        return await answers_ok(f"{url}/get")

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            await eventually(is_up, 90)
            yield url
        finally:
            process.terminate()


@pytest.fixture
def register(project, httpbin):
    async def register(method, path, tier="read_only", **upstream):
        upstream |= {"method": method, "url": httpbin + path}
        await project.tool("bin", tier, upstream=upstream, policy={"max_attempts": 2})

    return register


@pytest.mark.parametrize(
    ("method", "place"),
    [("GET", "args"), ("DELETE", "args"), ("POST", "json"), ("PUT", "json"), ("PATCH", "json")],
)
async def test_arguments_arrive_where_the_method_puts_them(project, register, method, place):
    await register(method, "/anything/{name}", "mutation")

    echo = (await project.call("bin", {"name": "a?b#c", "q": "café & tea"}))["result"]

    assert (echo["method"], echo[place]) == (method, {"q": "café & tea"})
    assert "/anything/a%3Fb%23c" in echo["url"]


async def test_a_form_body_is_read_as_one(project, register):
    await register("POST", "/post", "mutation", body="form")

    assert (await project.call("bin", {"to": "a+b c"}))["result"]["form"] == {"to": "a+b c"}


async def test_the_upstreams_key_is_the_call_id(project, register):
    await register("POST", "/post", "mutation", idempotency_header="Idempotency-Key")

    answer = await project.call("bin")

    assert answer["result"]["headers"]["Idempotency-Key"] == answer["call_id"]


@pytest.mark.parametrize(("path", "flag"), [("/gzip", "gzipped"), ("/deflate", "deflated")])
async def test_a_compressed_result_is_unpacked(project, register, path, flag):
    await register("GET", path)

    assert (await project.call("bin"))["result"][flag] is True


@pytest.mark.parametrize(
    ("tier", "code", "status", "attempts"),
    [
        ("read_only", 404, "not_found", 1),
        ("read_only", 401, "upstream_auth", 1),
        ("read_only", 503, "unavailable", 2),
        ("mutation", 204, "ok", 1),
        ("mutation", 429, "rate_limited", 2),
        ("mutation", 503, "outcome_unknown", 1),
    ],
)
async def test_a_status_becomes_a_verdict(project, register, tier, code, status, attempts):
    await register("POST", "/status/{code}", tier)

    answer = await project.call("bin", {"code": code})

    assert (answer["status"], answer["attempts"]) == (status, attempts)


async def test_an_error_page_is_told_without_its_html(project, register):
    await register("GET", "/nowhere")

    answer = await project.call("bin")

    assert answer["status"] == "not_found"
    assert "Not Found" in answer["message"]
    assert "<" not in answer["message"]


@pytest.mark.parametrize("path", ["/headers", "/bearer", "/gzip", "/stream/2"])
async def test_an_echoed_secret_never_comes_back(project, register, replicas, path):
    await register("GET", path, headers={"Authorization": f"Bearer {SECRET}"})

    answer = await project.call("bin", key="k")
    readings = [
        await project.call("bin", key="k"),
        await project.get(f"/v1/calls/{answer['call_id']}"),
        await project.get("/v1/runs/run-1/calls"),
    ]

    # Either word shows that httpbin got the header and echoed it.
    for reading in (answer, *readings):
        assert "Authorization" in reading.text or "authenticated" in reading.text
        assert SECRET not in reading.text
    assert not any(SECRET in replica.log for replica in replicas)
