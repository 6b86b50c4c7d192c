"""Keeping servers' names apart from each other's, and from the gateway's own.

Where one server passes resources, they keep their URIs, and likewise prompts. Where several do,
each has its server's name in front. That goes by the project alone, so that no server can take
over another's name by listing it too.
"""

from typing import Any

from tool_registry.catalog import Catalog, RegisteredServer, RegisteredTool
from tool_registry.servers import Offer

# A server's name has no dot and no slash.
_PREFIXES = {"resources": "tiergate://{}/", "prompts": "{}."}
_NOT_A_SERVERS = ("dev.tiergate/", "io.modelcontextprotocol/")


def prefix_of(catalog: Catalog, server: RegisteredServer | None, offer: Offer) -> str:
    is_one_of_many = server and offer in server.definition.offers and catalog.readers[offer][1:]
    return _PREFIXES[offer].format(server.name) if server and is_one_of_many else ""


def route(catalog: Catalog, offer: Offer, name: str) -> tuple[RegisteredTool, str] | None:
    """The reader that a URI or a prompt's name belongs to, and what its server calls it."""
    for reader in catalog.readers[offer]:
        if name.startswith(prefix := prefix_of(catalog, reader.server, offer)):
            return reader, name.removeprefix(prefix)
    return None


def servers_own(meta: Any) -> dict[str, Any]:
    """A server's `_meta`, less the keys that speak for the gateway or for the protocol."""
    given = meta.items() if isinstance(meta, dict) else ()
    return {key: value for key, value in given if not key.lower().startswith(_NOT_A_SERVERS)}


def passed_on(item: Any, uri_prefix: str) -> Any:
    """A server's result, or an item of one, with the gateway's URIs and none of its keys."""
    if isinstance(item, list):
        return [passed_on(each, uri_prefix) for each in item]
    if not isinstance(item, dict):
        return item
    item = dict(item)
    if "_meta" in item:
        item["_meta"] = servers_own(item["_meta"])
    for key in item.keys() & ("uri", "uriTemplate") if uri_prefix else ():
        item[key] = f"{uri_prefix}{item[key]}"
    for key in item.keys() & ("content", "contents", "messages", "resource"):
        item[key] = passed_on(item[key], uri_prefix)
    return item
