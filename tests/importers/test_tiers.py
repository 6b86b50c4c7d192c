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
        ("GET /repos/{repo}/issues issueListIssues", "read_only"),
        ("GET /repos/{repo}/labels issueGetLabels", "read_only"),
        ("GET /orders/{id}/lines orderListLines", "read_only"),
        ("GET /commits/{id} downloadCommitDiffOrPatch", "read_only"),
        ("GET /results saveSearchResults", "mutation"),
        ("GET /jobs/{id} getAndLockJob", "mutation"),
        ("PUT /repos/{repo}/collaborators/{name} repoAddCollaborator", "admin"),
        ("POST /projects/{id}/hooks addProjectHook", "admin"),
        ("PUT /groups/{id}/members/{name} addToGroup", "admin"),
        ("POST /repos/{repo}/transfer repoTransfer", "admin"),
        ("PUT /repos/{repo}/subscription watchRepo", "mutation"),
        ("DELETE /repos/{repo}/files/{path} repoDeleteFile", "mutation"),
        ("DELETE /repos/{repo} repoDelete", "admin"),
        ("POST /_mget mget", "read_only"),
        ("POST /{index}/_msearch post /{index}/_msearch", "read_only"),
        ("POST /{index}/_count post /{index}/_count", "read_only"),
        ("POST /v1/documents:batchGet firestore.documents.batchGet", "read_only"),
        ("POST /items batchGetItem", "read_only"),
        ("POST /_bulk bulk", "mutation"),
        ("POST /threads:read threads.read", "mutation"),
        ("GET /clusters/{id}/kubeconfig getClusterKubeConfig", "admin"),
        ("GET /databases/{id}/connection-string getConnectionString", "admin"),
        ("browser_press_key", "mutation"),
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
    assert verdict("GET /x/merge isMerged", "Check if it has been merged").tier == "read_only"
    assert verdict("GET /x/stop thing", "Returns its last state").tier == "mutation"
    assert verdict("GET /x/config thing", "Get the kubeconfig of a cluster").tier == "admin"
    assert verdict("PUT /x share", schema={"properties": {"permission": {}}}).tier == "admin"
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


@pytest.mark.parametrize(
    ("name", "strict"),
    [
        ("create_issue", True),
        ("createPullRequest", True),
        ("create_or_update_file", False),
        ("update_issue", False),
    ],
)
def test_an_mcp_tool_that_creates_is_deduplicated_strictly(name, strict):
    assert verdict(name).creates is strict


async def test_a_payments_labels_and_currency_are_proposed_and_work(importer, project):
    text, cents = (
        {"type": "string"},
        {"type": "integer", "description": "In the smallest currency unit."},
    )
    properties = {
        "amount": cents,
        "currency": text,
        "customer": text,
        "account_id": text,
        "memo": text,
    }
    schema = {"properties": properties, "required": ["amount", "currency"]}
    body = {"requestBody": {"content": {"application/json": {"schema": schema}}}}
    tool = importer.operation("POST /charges/{id}/refunds", body).tools["op"]
    tool["upstream"]["url"] = f"{project.upstream.url}/{{id}}"
    await project.tool(**tool)

    await project.call("op", {"id": "ch_1", "amount": 1500, "currency": "usd", "customer": "c_1"})

    assert tool["labels"] == {"charge": "args.id", "customer": "args.customer"}
    [held] = await project.escalations()
    assert "$15.00" in held["reason"]
    assert len((await project.get("/v1/calls?label=charge:ch_1"))["items"]) == 1
