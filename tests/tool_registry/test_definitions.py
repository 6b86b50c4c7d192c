import pytest

from policies.values.documents import without_defaults
from policies.values.errors import Invalid
from policies.values.json_values import encode_json
from tool_registry.definitions import load_definition, parse_definition

URL = "http://127.0.0.1:9/refunds"
OAUTH = {"token_url": URL, "client_id": "id", "client_secret": "secret"}
REFUND = {
    "tier": "financial",
    "input_schema": {"type": "object", "required": ["amount"]},
    "upstream": {"kind": "http", "url": URL, "idempotency_header": "Idempotency-Key"},
    "spend": {"amount": "/amount", "approve_above": 100},
}


def refund(**upstream):
    return parse_definition("refund", REFUND | {"upstream": REFUND["upstream"] | upstream})


def test_the_digest_of_a_tool_is_the_same_in_every_release():
    """Held and open calls store this digest, so a new one would void them all at an upgrade."""
    assert refund().as_tool("refund", 1).digest == "92760ad4a421205f2e9ada5fc07f7943"


def test_only_what_differs_from_the_defaults_is_stored():
    definition = refund(method="post", body="json", oauth=OAUTH | {"send_in": "header"})

    stored = without_defaults(definition)

    assert stored == REFUND | {"upstream": REFUND["upstream"] | {"oauth": OAUTH}}
    assert load_definition(encode_json(stored).decode()) == definition


def test_a_wrong_token_url_is_named_as_that():
    with pytest.raises(Invalid, match="`token_url` must start with http"):
        refund(oauth=OAUTH | {"token_url": "login"})
