import pytest

from tool_registry.importers.tiers import Signs, propose

NUMBER = {"type": "number"}


def verdict(line, summary="", schema=None, **signs):
    """`line` is `METHOD /path name`, or an MCP tool's name."""
    *route, name = line.split(maxsplit=2)
    method, path = route or (None, "")
    return propose(Signs(name, summary, schema or {}, method=method, path=path, **signs))


@pytest.mark.parametrize(
    ("line", "tier"),
    [
        ("GET /orders get /orders", "read_only"),
        ("GET /order/{id} get /order/{id}", "read_only"),
        ("GET /items listDeletedItems", "read_only"),
        ("GET /requests/{id} getRequest", "read_only"),
        ("POST /items/search searchItems", "read_only"),
        ("GET /session.revoke session_revoke", "admin"),
        ("GET /log-out get /log-out", "admin"),
        ("GET /items/{id}/delete getItem", "mutation"),
        ("GET /cart getOrCreateCart", "mutation"),
        ("GET /jobs/{id}/stop get /jobs/{id}/stop", "mutation"),
        ("GET /secrets/{id} getSecret", "admin"),
        ("POST /graphql query", "mutation"),
        ("POST /refunds/search searchRefunds", "financial"),
        ("POST /invoices/{id}/lines addLine", "financial"),
        ("POST /accounts/{id}/notes createNote", "mutation"),
        ("POST /roles/{id}/members addMember", "admin"),
        ("DELETE /users/{id} deleteUser", "admin"),
        ("DELETE /users/{id}/photo deleteUserPhoto", "mutation"),
        ("DELETE /buckets/{id} deleteBucket", "admin"),
        ("POST /exec execInContainer", "compute"),
        ("POST /mail sendMail", "communication"),
        ("DELETE /messages/{id} deleteMessage", "mutation"),
        ("read_file", "mutation"),
        ("git_checkout", "mutation"),
        ("execute_sql", "mutation"),
        ("run_command", "compute"),
        ("bash", "compute"),
        ("transfer_funds", "financial"),
        ("POST /items/{id}/return returnItem", "mutation"),
        ("POST /ach/{id}/return returnAch", "financial"),
        ("POST /listings listItemForSale", "mutation"),
        ("POST /items/list listItems", "read_only"),
        ("POST /documents/{id} findReplace", "mutation"),
        ("POST /toasts showNotification", "communication"),
        ("POST /models downloadModel", "mutation"),
        ("POST /campaigns/{id}/send-test runTestEmail", "communication"),
        ("send_to_terminal", "compute"),
        ("send_money", "financial"),
        ("checkout", "financial"),
        ("createTopUp", "financial"),
    ],
)
def test_proposes_a_tier_from_the_method_and_the_words(line, tier):
    assert verdict(line).tier == tier


@pytest.mark.parametrize(
    ("name", "tier"),
    [
        ("read_file", "read_only"),
        ("delete_file", "mutation"),
        ("write_list", "mutation"),
        ("shell", "compute"),
        ("get_api_key", "admin"),
    ],
)
def test_a_read_only_hint_is_believed_only_where_no_word_contradicts_it(name, tier):
    assert verdict(name, read_only_hint=True).tier == tier


def test_the_reason_for_a_shells_tier_warns_that_it_can_run_twice():
    assert "sent twice, so make it a mutation unless it is sandboxed" in verdict("bash").reason


def test_a_summary_an_argument_or_an_answer_can_make_a_tier_stricter():
    sql = {"properties": {"query": {"type": "string"}}}
    assert verdict("GET /x thing").tier == "read_only"
    assert verdict("GET /x thing", "Resets the counter.").tier == "mutation"
    assert verdict("GET /x thing", answer_fields=["clientSecret"]).tier == "admin"
    assert verdict("POST /x queryRows", schema=sql).tier == "mutation"
    priced = {"properties": {"max_price": NUMBER}}
    assert verdict("book_flight", schema=priced).tier == "financial"
    assert verdict("send_sms", schema=priced).tier == "communication"
    assert verdict("POST /x createSeat", "Purchase a seat.").tier == "financial"
    assert verdict("POST /x/y createSeat", parent_summary="Buy a seat.").tier == "financial"


@pytest.mark.parametrize(
    ("line", "strict"),
    [
        ("POST /notes createNote", True),
        ("POST /notes post /notes", True),
        ("POST /notes/{id} updateNote", False),
        ("PUT /notes/{id} createNote", False),
    ],
)
def test_only_a_post_that_creates_is_deduplicated_strictly(importer, line, strict):
    method, path, name = line.split(maxsplit=2)
    [tool] = importer.operation(f"{method} {path}", {"operationId": name}).tools.values()
    assert tool.get("policy") == ({"dedupe": "strict"} if strict else None)


@pytest.mark.parametrize(
    ("properties", "required", "pointer"),
    [
        ({"amount": NUMBER}, ["amount"], "/amount"),
        ({"amount": {"$ref": "#/$defs/Money"}}, ["amount"], "/amount/value"),
        ({"amount": NUMBER}, [], None),
        ({"amount": NUMBER, "tip_amount": NUMBER}, ["amount"], None),
        ({"amount": NUMBER, "quantity": NUMBER}, ["amount"], None),
        ({"price": NUMBER}, ["price"], None),
    ],
)
def test_an_amount_is_proposed_only_beyond_doubt(properties, required, pointer):
    money = {"required": ["value"], "properties": {"value": NUMBER}}
    schema = {"properties": properties, "required": required, "$defs": {"Money": money}}
    assert verdict("refund", schema=schema).spend.get("amount") == pointer


async def test_the_smallest_imported_payment_waits_for_a_person(importer, project):
    amount = {"name": "amount", "in": "query", "required": True, "schema": NUMBER}
    imported = importer.operation("POST /refunds", {"parameters": [amount]})
    assert 'tier: financial  # a POST, and "refund" suggests money' in imported.text
    tool = imported.tools["op"]
    assert tool["spend"]["amount"] == "/amount"
    tool["upstream"]["url"] = project.upstream.url
    await project.tool(**tool)
    assert (await project.call("op", {"amount": 0.01}))["status"] == "pending_approval"
