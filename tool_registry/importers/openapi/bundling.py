"""A document that is split over files, made into one."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urldefrag, urljoin, urlsplit

from policies.values.errors import Invalid
from tool_registry.importers.openapi.loading import Files

_BUNDLED = "x-tiergate-files"
_MAX_FILES = 5000


def bundle(files: Files) -> tuple[dict[str, Any], dict[str, str]]:
    """The one document, and why each `$ref` that is left pointing out of it was not followed."""
    root = urldefrag(files.address).url
    # By address: the pointer to each file's place in the bundle, or else why it has none.
    places, causes = {root: "#"}, dict[str, str]()
    unread: dict[str, str] = {}
    bundled: list[dict[str, Any]] = []
    waiting = [(root, files.document)]
    for base, document in waiting:
        for holder in _references(document):
            try:
                address, pointer = urldefrag(urljoin(base, holder["$ref"]))
            except ValueError:
                continue
            if address not in places and address not in causes:
                try:
                    if len(bundled) >= _MAX_FILES:
                        raise Invalid(f"the document has more than {_MAX_FILES} files")
                    waiting.append((address, content := files.read(address)))
                except Invalid as error:
                    causes[address] = str(error)
                else:
                    # A schema that is a whole file is named after it.
                    name = re.sub(r"\W", "_", PurePosixPath(urlsplit(address).path).stem)
                    places[address] = f"#/{_BUNDLED}/{len(bundled)}/{name}"
                    bundled.append({name: content})
            if address in places:
                holder["$ref"] = places[address] + pointer
            else:
                unread[holder["$ref"]] = causes[address]
    return files.document | {_BUNDLED: bundled}, unread


def _references(document: Any) -> Iterator[dict[str, Any]]:
    nodes = [document]
    for node in nodes:
        if isinstance(node, dict):
            if isinstance(node.get("$ref"), str):
                yield node
            nodes += node.values()
        elif isinstance(node, list):
            nodes += node
