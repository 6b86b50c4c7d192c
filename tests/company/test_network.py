"""A proxy with a password, a private certificate authority, and client certificates."""

import asyncio
import ssl
import subprocess

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from yarl import URL

from gateway.network import Network
from tests.company.conftest import PASSWORD
from tests.peers.programs import running
from tests.support.certificates import Authority
from tests.support.gateway import Gateway, free_port
from tests.support.project import Project
from tests.support.upstream import Upstream, reply
from tests.support.webhooks import subscribe


@pytest.fixture(scope="module")
async def inside(postgres, proxy, authority):
    """With a database of its own, so that no other replica delivers its webhooks."""
    settings = {"proxy": proxy.url, "ca_file": authority.file}
    async with Gateway(await postgres.create_database(), **settings) as gateway:
        yield gateway


@pytest.fixture
async def private(authority):
    async with Upstream(tls=authority.server_context()) as upstream:
        yield upstream


@pytest.fixture
def demanding(authority):
    context = authority.server_context()
    context.load_verify_locations(authority.file)
    context.verify_mode = ssl.CERT_REQUIRED
    return context


def pems(authority, cert=None, key=None):
    files = {"ca": authority.file, "cert": cert, "key": key}
    return {name: file.read_text() for name, file in files.items() if file}


def is_barred(answer, cause):
    assert cause in answer["message"], answer
    assert "wait" not in answer["next_action"].lower()
    return (answer["executed"], answer["retryable"]) == ("no", False)


async def test_tools_tokens_and_webhooks_go_through_the_proxy(
    http, inside, proxy, authority, private, upstream
):
    project = Project(http, [inside], private)
    async with (
        Upstream(tls=authority.server_context()) as tokens,
        Upstream(tls=authority.server_context()) as hooks,
    ):
        tokens.script("/token", reply(json={"access_token": "abc", "token_type": "Bearer"}))
        oauth = {"token_url": f"{tokens.url}/token", "client_id": "id", "client_secret": "secret"}
        await project.tool("secure", "mutation", upstream={"oauth": oauth})
        await project.tool("plain", "mutation", upstream={"url": f"{upstream.url}/plain"})
        await project.tool("held", "admin")
        await subscribe(project, None, url=f"{hooks.url}/hook")

        answers = [await project.call(name) for name in ("secure", "plain", "held")]
        await hooks.wait_for("/hook")

    assert [each["status"] for each in answers] == ["ok", "ok", "pending_approval"]
    assert all(proxy.carried(each.url) for each in (private, upstream, tokens, hooks))
    for request in (*private.requests, *upstream.requests):
        assert "Proxy-Authorization" not in request.headers
    assert PASSWORD not in inside.log


async def test_the_rules_on_hosts_judge_the_destination_and_not_the_proxy(
    http, postgres, proxy, upstream
):
    settings = {"proxy": proxy.url, "upstream_deny": "127.0.0.0/8, ::1"}
    async with Gateway(await postgres.create_database(), **settings) as gateway:
        project, port = Project(http, [gateway], upstream), URL(upstream.url).port
        await project.tool("act", "mutation", upstream={"url": f"http://localhost:{port}/act"})

        answer = await project.call("act")

    assert ("deny list" in answer["message"], answer["executed"]) == (True, "no")
    assert (upstream.requests, proxy.carried(f"//localhost:{port}")) == ([], False)


async def test_a_tunnel_that_fails_has_sent_nothing(http, inside, upstream):
    project = Project(http, [inside], upstream)
    nobody = {"url": f"https://127.0.0.1:{free_port()}/pay"}
    await project.tool("pay", "mutation", upstream=nobody, policy={"max_attempts": 1})

    answer = await project.call("pay")

    assert (answer["status"], answer["executed"]) == ("unavailable", "no")


async def test_the_usual_variables_are_followed_only_when_asked(
    http, postgres, proxy, upstream, private, monkeypatch
):
    wrong = proxy.url.replace(PASSWORD, "wrong")
    url = await postgres.create_database()
    async with Upstream() as exempt:
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, wrong)
        monkeypatch.setenv("NO_PROXY", exempt.url.removeprefix("http://"))
        async with Gateway(url, proxy="env") as follows, Gateway(url) as ignores:
            project = Project(http, [follows], upstream)
            for name, place in {"plain": upstream, "secure": private, "exempt": exempt}.items():
                await project.tool(name, "mutation", upstream={"url": f"{place.url}/act"})

            assert is_barred(await project.call("secure"), "name or password")
            # tinyproxy's answer to that is a 401, like an upstream's own.
            assert is_barred(await project.call("plain"), "proxy")
            assert (await project.call("exempt"))["status"] == "ok"
            assert (await project.call("plain", via=ignores))["status"] == "ok"
            assert "TIERGATE_PROXY=env" in ignores.log


@pytest.mark.parametrize(
    ("exempt", "url", "is_direct"),
    [
        (".corp.example, other", "https://api.corp.example", True),
        ("*.corp.example", "https://api.corp.example", True),
        ("corp.example", "https://notcorp.example", False),
        ("10.0.0.0/8", "http://10.1.2.3:8080", True),
        ("10.0.0.0/8", "http://11.1.2.3", False),
        ("[::1]", "http://[::1]:8080", True),
        ("*", "https://a.example", True),
    ],
)
def test_no_proxy_is_read_as_curl_reads_it(exempt, url, is_direct):
    variables = {"https_proxy": "proxy:3128", "HTTP_PROXY": "http://proxy:3128", "no_proxy": exempt}

    assert (Network("env", environ=variables).proxy_for(URL(url)) is None) is is_direct


async def test_the_roots_that_openssl_is_told_of_are_trusted(
    http, postgres, authority, private, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    async with Gateway(await postgres.create_database()) as gateway:
        project = Project(http, [gateway], private)
        await project.tool("act", "mutation")

        assert (await project.call("act"))["status"] == "ok"


async def test_the_added_roots_count_after_a_redirect_to_https(http, authority, private, upstream):
    upstream.script("/keys", reply(302, headers={"Location": f"{private.url}/keys"}))
    url = f"{upstream.url}/keys"

    async with http.get(url, **Network(ca_file=authority.file).options(url)) as response:
        assert (response.status, len(private.seen("/keys"))) == (200, 1)


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [({"days": -1}, "expired"), ({"host": "other.example"}, "mismatch"), (None, "issuer")],
)
async def test_a_certificate_that_fails_is_named(project, authority, certificate, cause):
    async with Upstream(tls=authority.server_context(**certificate or {})) as server:
        tls = certificate and pems(authority)
        await project.tool("pay", "mutation", upstream={"url": server.url, "tls": tls})

        answer = await project.call("pay")

    assert is_barred(answer, "certificate is not trusted")
    assert (cause in answer["message"], server.requests) == (True, [])


async def test_a_client_certificate_is_shown_and_its_key_stays_secret(
    http, inside, authority, demanding
):
    tls = pems(authority, *authority.issue("client"))
    async with Upstream(tls=demanding) as bank:
        project = Project(http, [inside], bank)
        await project.tool("pay", "mutation", upstream={"tls": tls})
        await project.tool("bare", "mutation")

        answers = [await project.call(name) for name in ("pay", "bare")]

    assert [each["status"] == "ok" for each in answers] == [True, False]
    assert [request.path for request in bank.requests] == ["/pay"]
    for path in ("/v1/tools/pay", "/v1/audit"):
        assert tls["key"].splitlines()[1] not in (await project.get(path)).text


@pytest.mark.parametrize("version", ["-tls1_2", "-tls1_3"])
@pytest.mark.parametrize("has_another", [False, True])
async def test_a_server_that_refuses_our_certificate_is_named(
    project, authority, tmp_path, version, has_another
):
    (cert, key), port = authority.issue("openssl"), free_port()
    server = ("openssl", "s_server", "-www", version, "-accept", f"127.0.0.1:{port}")
    checks = ("-Verify", "1", "-verify_return_error", "-CAfile", authority.file)
    tls = pems(authority, *Authority(tmp_path, "other").issue("client") if has_another else ())
    await project.tool("pay", "mutation", upstream={"url": f"https://127.0.0.1:{port}", "tls": tls})

    own = ("-cert", cert, "-key", key)
    async with running(*server, *checks, *own, port=port, stderr=subprocess.DEVNULL):
        assert is_barred(await project.call("pay"), "wants a client certificate")


async def test_a_wrong_pair_is_refused_when_it_is_saved(project, authority):
    (cert, _), (_, key) = authority.issue("one"), authority.issue("two")
    upstream = {"url": "https://127.0.0.1:9", "tls": pems(authority, cert, key)}

    tool = {"tier": "mutation", "upstream": upstream}
    refused = await project.request("PUT", "/v1/tools/pay", project.admin, tool)

    assert (refused.code, "not the key of `cert`" in refused["detail"]) == (422, True)


async def test_an_import_takes_the_same_way(terminal, proxy, authority, demanding):
    cert, key = authority.issue("client")
    document = {"openapi": "3.0.3", "paths": {"/items": {"get": {"operationId": "list_items"}}}}
    async with Upstream(tls=demanding) as api:
        api.script("/api.json", reply(json=document))
        command = ("import", "openapi", f"{api.url}/api.json", "--base-url", api.url)
        variables = {"TIERGATE_PROXY": proxy.url, "TIERGATE_CA_FILE": str(authority.file)}

        untrusted = await asyncio.to_thread(terminal.error, *command)
        own = ("--cert", cert, "--key", key)
        manifest = await asyncio.to_thread(terminal.output, *command, *own, **variables)

    assert "certificate" in untrusted
    assert ("list_items" in manifest, proxy.carried(api.url)) == (True, True)
    assert ("_TLS_KEY}" in manifest, "PRIVATE KEY" in manifest) == (True, False)


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_request_to_aws_is_signed_as_it_arrives(project, upstream, method):
    keys = {"access_key_id": "AKIDEXAMPLE", "secret_access_key": "not/a+real=secret"}
    signing = {"service": "execute-api", "region": "eu-west-1", **keys}
    await project.tool("act", "mutation", upstream={"method": method, "sigv4": signing})

    assert (await project.call("act", {"q": "a b+c/é~", "a": 1}))["status"] == "ok"

    [seen] = upstream.requests
    given = dict(
        part.split("=") for part in seen.headers["Authorization"].replace(",", "").split()[1:]
    )
    signed = {name: seen.headers[name] for name in given["SignedHeaders"].split(";")}
    request = AWSRequest(method, f"{upstream.url}/act", signed, seen.body, list(seen.query.items()))
    request.context["timestamp"] = seen.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(*keys.values()), "execute-api", "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert given["Signature"] == signer.signature(text, request)
    assert keys["secret_access_key"] not in (await project.get("/v1/tools/act")).text


async def test_a_tool_cannot_sign_as_the_gateway_unless_its_operator_says_so(project, upstream):
    await project.tool("act", "mutation", upstream={"sigv4": {"service": "s3", "region": "x"}})

    answer = await project.call("act")

    assert ("TIERGATE_AWS_OWN_IDENTITY" in answer["message"], upstream.requests) == (True, [])
