import msgspec
import pytest

from tool_registry.upstreams.http_upstream import HttpUpstream

URL = "https://api.example/v1"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"url": "ftp://api.example/"}, "http:// or https://"),
        ({"url": "{scheme}://api.example/"}, "http:// or https://"),
        ({"url": "https://me:s3cr3t@api.example/"}, "no user or password"),
        ({"url": "https://{tenant}.example/"}, "not its host or port"),
        ({"url": "https://api.example{path}"}, "not its host or port"),
        ({"url": "https://api.example:{port}/"}, "not its host or port"),
        ({"url": "https:///v1"}, "invalid host"),
        ({"url": "https://api..example/"}, "invalid host"),
        ({"url": "https://api.example:99999/"}, "invalid host or port"),
        ({"url": "https://api.example/{id"}, "unbalanced"),
        ({"url": "https://api.example/{}"}, "empty braces"),
        ({"url": "https://api.example/?{key}=1"}, "not its name"),
        ({"url": "https://api.example/a\r\nb"}, "control character"),
        ({"url": "https://api.example/#top"}, "fragment"),
        ({"method": "CONNECT"}, "`method` must be one of"),
        ({"headers": {"Authorization: Bearer s3cr3t": ""}}, "invalid header name"),
        ({"headers": {"X-Key": "s3cr3t\r\nX-Other: 1"}}, "X-Key must be printable"),
        ({"headers": {"X-Key": "s3cr3t\n"}}, "X-Key must be printable"),
        ({"headers": {"Host": "s3cr3t"}}, "cannot set Host"),
        ({"headers": {"content-length": "1"}}, "cannot set content-length"),
        ({"idempotency_header": "Transfer-Encoding"}, "cannot set Transfer-Encoding"),
        ({"headers": {"X-Key": "s3cr3t"}, "placement": {"x-key": "header"}}, "also sets"),
        ({"idempotency_header": "Key", "placement": {"key": "header"}}, "also sets"),
        ({"idempotency_header": "Key", "headers": {"KEY": "s3cr3t"}}, "also sets"),
        ({"placement": {"a": "whole_body", "b": "body"}}, "nothing else in the body"),
        ({"url": f"{URL}?org=1", "placement": {"org": "query"}}, "where `url` has it"),
        ({"header": {}}, "unknown field `header`"),
    ],
)
def test_refuses_a_bad_definition_without_echoing_secrets(fields, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint) as caught:
        msgspec.convert({"kind": "http", "url": URL, **fields}, HttpUpstream)
    assert "s3cr3t" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("HTTPS://API.Example:443/a/{b}", "https://api.example"),
        ("http://my_service:8080?q={q}", "http://my_service:8080"),
        ("http://[::1]:81", "http://[::1]:81"),
        ("https://bücher.example/", "https://xn--bcher-kva.example"),
    ],
)
def test_an_origin_has_one_spelling(url, origin):
    assert HttpUpstream(url=url).origin == origin


def test_accepts_a_method_in_any_case():
    assert HttpUpstream(url=URL, method="get").method == "GET"


def test_printing_an_upstream_shows_no_header_value():
    assert "s3cr3t" not in repr(HttpUpstream(url=URL, headers={"X-Key": "s3cr3t"}))
