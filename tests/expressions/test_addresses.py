"""An address gives the domain that would really be reached, or it fails."""

import pytest

from policies.expressions.addresses import (
    MAX_ADDRESSES,
    MAX_ADDRESSES_LENGTH,
    MAX_URL_LENGTH,
    email_domains,
    url_host,
)


@pytest.mark.parametrize(
    ("value", "domains"),
    [
        ("", []),
        ([], []),
        ([" "], []),
        ("Ann+news@Example.COM", ["example.com"]),
        ("o'neil@example.com, b@example.com,", ["example.com", "example.com"]),
        (["a@example.com", "B <b@b.test>, c@c.test"], ["example.com", "b.test", "c.test"]),
        ('"boss@example.com" <x@evil.test>', ["evil.test"]),
        ('"Doe, Jane" <j@example.com>', ["example.com"]),
        ("John Q. Public <j@example.com>", ["example.com"]),
        ("Zoë <zoë@bücher.test>", ["xn--bcher-kva.test"]),
        ("=?utf-8?q?Zo=C3=AB?= <z@example.com>", ["example.com"]),
        ("a@example.com (Ann)", ["example.com"]),
        ("team: a@example.com, b@b.test;", ["example.com", "b.test"]),
    ],
)
def test_each_address_gives_its_domain(value, domains):
    assert email_domains(value) == domains


@pytest.mark.parametrize(
    "value",
    [
        *("a@example.com <x@evil.test>", "a@example.com@evil.test", "a@example.com; x@evil.test"),
        *("a@example.com x@evil.test", "a@example.com\r\nBcc: x@evil.test", "a@example.com\0evil"),
        *("x%evil.test@example.com", "evil.test!x@example.com", '"x@evil.test"@example.com'),
        *("<@evil.test:a@example.com>", "a@example.com (x@evil.test)", "a@example.com, evil"),
        *('"x@evil.test, b" <a@example.com>', "<a@example.com> <x@evil.test>", "evil", "evil@"),
        *("=?utf-8?q?x=40evil.test=2C?= <a@example.com>", "=?utf-8?q?x=40evil.test?=@example.com"),
        *("a@=?utf-8?q?example.com?=", "x\uff20evil.test <a@example.com>", "a@\uff45vil.test"),
        *("a@[192.0.2.1]", "a@example.com(evil).test", "a@example.com .evil.test", "evil:;"),
        "(" * 700 + "evil",
        "a" * MAX_ADDRESSES_LENGTH + "@evil.test",
        ["a@evil.test"] * (MAX_ADDRESSES + 1),
        ["a@evil.test", None],
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_a_doubtful_address_fails_and_is_not_quoted(value):
    with pytest.raises(ValueError, match="address") as error:
        email_domains(value)
    assert "evil" not in str(error.value)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://example.com", "example.com"),
        ("HTTPS://API.Example.com:8443/a?b=c@evil.test#d", "api.example.com"),
        ("https://example.com./", "example.com"),
        ("https://example.com@evil.test/", "evil.test"),
        ("https://example.com:pass@evil.test/", "evil.test"),
        ("https://evil.test#@example.com", "evil.test"),
        ("https://evil.test?@example.com", "evil.test"),
        ("https://Bücher.test/é", "xn--bcher-kva.test"),
        ("https://xn--bcher-kva.test", "xn--bcher-kva.test"),
        ("postgres://me@my_db/a", "my_db"),
        ("http://192.0.2.1:80/", "192.0.2.1"),
        ("http://[2001:DB8:0::1]:80/", "2001:db8::1"),
        ("http://[::ffff:192.0.2.1]/", "192.0.2.1"),
    ],
)
def test_a_url_gives_its_host(url, host):
    assert url_host(url) == host


@pytest.mark.parametrize(
    "url",
    [
        *(
            "",
            "evil.test",
            "evil.test:80/a",
            "//evil.test",
            "https:evil.test",
            "https:///evil.test",
        ),
        *("https://evil.test\\@example.com", "https://example.com\\.evil.test", "file:///evil"),
        *("https://a@evil.test@example.com", " https://evil.test", "https://example.com\t.evil"),
        *("https://example.com/ https://evil.test", "https://evil.test\0", "https://%65vil.test"),
        *("https://\uff45vil.test", "https://evil\u3002test", "https://faß.evil.test"),
        *("https://evil.test\uff0f@example.com", "https://evil..test", "https://evil.test:a"),
        *("http://3221225985", "http://0xc0.0.2.1", "http://0300.0.2.1", "http://192.0.513"),
        *(
            "http://[2001:db8::1%25evil]",
            "http://[2001:db8::1]evil.test",
            "https://\u212aevil.test",
        ),
        "https://evil.test/" + "a" * MAX_URL_LENGTH,
    ],
    ids=lambda url: ascii(url)[:50],
)
def test_a_doubtful_url_fails_and_is_not_quoted(url):
    with pytest.raises(ValueError, match="URL") as error:
        url_host(url)
    assert "evil" not in str(error.value)
