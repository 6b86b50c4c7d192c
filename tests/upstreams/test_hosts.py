import pytest

from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http import HttpSender
from policies.values.errors import Invalid


def test_an_address_that_the_url_library_trips_over_is_refused():
    with pytest.raises(Invalid, match="no valid host"):
        HostRules().check_url("http://a[:2]:@/")


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "10.1.2.3", "fd12::1", "203.0.113.9"])
def test_private_and_public_addresses_work_by_default(address):
    assert HostRules().refusal("api.example", address) is None


@pytest.mark.parametrize(
    "address",
    [
        "169.254.169.254",
        "fe80::1%eth0",
        "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe",
        "fd00:ec2::254",
        "100.100.100.200",
        "168.63.129.16",
    ],
)
@pytest.mark.parametrize("allow", [(), ("api.example", "0.0.0.0/0", "::/0")])
def test_metadata_addresses_are_refused_even_under_a_wide_allow_list(address, allow):
    assert "metadata" in HostRules(allow).refusal("api.example", address)


def test_a_link_local_address_can_be_allowed_on_purpose():
    rules = HostRules(allow=["169.254.7.7", "0.0.0.0/0"])
    assert rules.refusal("api.example", "169.254.7.7") is None
    assert rules.refusal("api.example", "169.254.7.8")


@pytest.mark.parametrize(
    ("host", "address", "allowed"),
    [
        ("API.example.", "203.0.113.9", True),
        ("a.b.corp.example", "203.0.113.9", True),
        ("anything.example", "10.0.0.1", True),
        ("corp.example", "203.0.113.9", False),
        ("notcorp.example", "203.0.113.9", False),
        ("vault.corp.example", "10.0.0.1", False),
        ("api.example", "::ffff:10.9.0.1", False),
    ],
)
def test_a_host_must_be_allowed_by_name_or_address_and_deny_wins(host, address, allowed):
    rules = HostRules(
        allow=["api.example", "*.corp.example", "10.0.0.0/8"],
        deny=["vault.corp.example", "10.9.0.0/16"],
    )
    assert (rules.refusal(host, address) is None) == allowed


@pytest.mark.parametrize("entry", ["", "*", "a.*.b", "http://a", "a:80", "10.0.0.1/8", "10.0.0"])
def test_refuses_a_bad_entry(entry):
    with pytest.raises(ValueError, match="is not a host name"):
        HostRules(deny=[entry])


@pytest.mark.parametrize(
    ("rules", "url"),
    [
        (HostRules(), "http://169.254.169.254/{path}"),
        (HostRules(), "http://[fe80::1]/"),
        (HostRules(), "http://2852039166/"),
        (HostRules(deny=["127.0.0.0/8"]), "http://0.0.0.0/"),
        (HostRules(deny=["*.bücher.example"]), "http://a.bücher.example/"),
        (HostRules(allow=["api.example"]), "http://other.example/"),
    ],
)
def test_a_url_that_is_surely_denied_is_refused_early(rules, url):
    with pytest.raises(Invalid, match="is not allowed"):
        rules.check_url(url)


def test_a_name_that_may_resolve_into_an_allowed_range_is_not_refused_early():
    assert HostRules(allow=["10.0.0.0/8"]).refusal("api.example") is None


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_nothing_is_sent_to_a_denied_address(call, upstream, host):
    async with HttpSender(HostRules(deny=["127.0.0.0/8", "::1"]), max_result_bytes=99) as sender:
        outcome = await call(via=sender, url=upstream.url.replace("127.0.0.1", host))
    assert (outcome.status, outcome.executed, outcome.may_resend) == ("tool_error", "no", False)
    assert "deny list" in outcome.message
    assert not upstream.requests


async def test_a_name_is_reached_at_its_allowed_address(call, upstream):
    async with HttpSender(HostRules(allow=["127.0.0.1"]), max_result_bytes=99) as sender:
        outcome = await call(via=sender, url=upstream.url.replace("127.0.0.1", "localhost"))
    assert outcome.status == "ok"
