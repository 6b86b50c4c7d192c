"""Both importers propose `repeatable` for steps that do something new each time, and no other."""

import asyncio

import pytest

from tests.importers.listing_server import listing
from tests.importers.test_mcp import HEADER, serving

# A tool's name and arguments, with its tier.
REPEATABLE = {
    "click selector": "mutation",
    "browser_click element target": "mutation",
    "press_key key": "mutation",
    "browser_press_key key": "mutation",
    "browser_drop target": "mutation",
    "undo": "mutation",
    "bash command": "compute",
    "run_command command": "compute",
}
ONCE = {
    "append_row values": "mutation",
    "write_file path content": "mutation",
    "rotate_key key": "admin",
    # Each of these also has a word of a click, a key or a command.
    "click_send_email selector": "communication",
    "send_sms command": "communication",
    "tap_to_charge amount": "financial",
    "undo_payment id": "financial",
    "browser_grant_permission name": "admin",
    "toggle_admin_role user": "admin",
}
PROPOSED = {
    **{signature.split()[0]: (tier, True) for signature, tier in REPEATABLE.items()},
    **{signature.split()[0]: (tier, None) for signature, tier in ONCE.items()},
}


def signatures():
    for name, *arguments in map(str.split, REPEATABLE | ONCE):
        yield name, {"type": "object", "properties": {a: {"type": "string"} for a in arguments}}


def proposals(imported):
    definitions = {name: imported.definition(name) for name in imported.tools}
    return {name: (tool.tier, tool.repeatable) for name, tool in definitions.items()}


async def import_mcp(importer, tools):
    cursors = (*map(str, range(1, len(tools))), None)
    async with serving(listing(tools, cursors)) as url:
        return await asyncio.to_thread(importer, "mcp", url, *HEADER)


async def test_an_mcp_servers_clicks_keys_and_shells_are_repeatable(importer):
    tools = [{"name": name, "inputSchema": schema} for name, schema in signatures()]

    assert proposals(await import_mcp(importer, tools)) == PROPOSED


def test_an_apis_clicks_keys_and_shells_are_repeatable(importer):
    paths = {
        f"/{name}": {
            "post": {
                "operationId": name,
                "requestBody": {"content": {"application/json": {"schema": schema}}},
            }
        }
        for name, schema in signatures()
    }

    assert proposals(importer.paths(paths)) == PROPOSED


@pytest.mark.parametrize("name", ["browser_snapshot", "take_snapshot", "browser_take_screenshot"])
async def test_a_look_at_the_screen_only_reads(importer, name):
    tool = {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}

    assert proposals(await import_mcp(importer, [tool])) == {name: ("read_only", None)}


@pytest.mark.parametrize(("method", "tier"), [("GET", "read_only"), ("POST", "mutation")])
def test_an_apis_snapshot_is_a_read_unless_it_is_posted(importer, method, tier):
    imported = importer.operation(f"{method} /snapshot", {"operationId": "snapshot"})

    assert proposals(imported) == {"snapshot": (tier, None)}
