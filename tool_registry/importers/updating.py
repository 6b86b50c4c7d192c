"""Importing again: following the upstream, and keeping what people decided.

A manifest ends with a digest of each imported field. Those tell a person's edit from the
upstream's, and a tool that a person deleted from one that is new.
"""

import json
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from policies.values.documents import parse
from policies.values.errors import Invalid
from policies.values.fingerprints import fingerprint
from policies.values.names import check_simple_name
from tool_registry.differences import differences
from tool_registry.editing.manifests import Manifest, server_entries
from tool_registry.importers.drafts import Draft, Proposal
from tool_registry.importers.naming import marked
from tool_registry.manifest_file import parse_document, read_bytes

Entry = dict[str, Any]

_ROUTE = ("upstream.url", "upstream.method", "upstream.tool", "upstream.command")
# Once set, these change only by hand: an upstream must not redirect a secret.
_CREDENTIALS = tuple(f"upstream.{k}" for k in ("headers", "oauth", "env", "credential_placement"))
# With no digest to go by, these are taken to be a person's, and the others the upstream's.
_SETTINGS = (*_CREDENTIALS, "upstream.idempotency_header")
_SHAPE = ("description", "input_schema", "output_schema", "upstream.body", "upstream.placement")
# The order of a record's digests, which people's files hold. A new field goes at the end.
_FIELDS = (*_ROUTE, *_SETTINGS, *_SHAPE, "upstream.server", "upstream.pin", "title", "meta")
# The lines of a report that tell of a change upstream.
CHANGES = ("added", "removed", "changed", "conflict")
_RECORD = re.compile(r"# imported ([\w-]+) (\w+) (\w*\.[\w.]*)")
_NO_RECORDS = (
    "The earlier manifest has no `# imported` lines, so deleted tools return, "
    "and routes, descriptions and schemas follow the upstream."
)


@dataclass(frozen=True)
class Record:
    name: str
    source: str
    digests: dict[str, str]


class Earlier:
    """A manifest from an earlier import, as people have left it."""

    def __init__(self, path: Path) -> None:
        content = read_bytes(path)
        document = parse_document(content, str(path))
        try:
            self.manifest = parse(document, Manifest)
            self.entries = {_name_of(entry): entry for entry in self.manifest.tools or ()}
            if len(self.entries) < len(self.manifest.tools or ()):
                raise Invalid("two tools have the same name")
            self.servers = {
                name: {
                    key: value for key, value in parse(entry, Entry, name).items() if key != "name"
                }
                for name, entry in server_entries(self.manifest).items()
            }
        except Invalid as error:
            raise Invalid(f"{path}: {error}") from None
        lines = content.decode(json.detect_encoding(content)).splitlines()
        found = filter(None, (_RECORD.fullmatch(line.strip()) for line in lines))
        self.records = [
            Record(name, source, dict(zip_longest(_FIELDS, digests.split("."), fillvalue="")))
            for name, source, digests in (record.groups() for record in found)
        ]


def footer(tools: list[Proposal]) -> list[str]:
    return [
        "Keep these lines: `--update` tells your edits from the upstream's by them.",
        *(
            f"imported {r.name} {r.source} {'.'.join(r.digests.values())}"
            for r in map(_record, tools)
        ),
    ]


def update(draft: Draft, earlier: Earlier) -> list[str]:
    """Merges `earlier` into `draft`, and tells what changed."""
    fresh, unclaimed = draft.tools, dict(earlier.entries)
    bases = _bases(fresh, earlier.records)
    claims: dict[str, list[Entry]] = {tool.source: [] for tool in fresh}
    # By route first, since a person may have renamed a tool or made a second from it.
    routes = {_route((bases.get(t.source) or _record(t)).digests): t.source for t in fresh}
    names = {base.name: source for source, base in bases.items()}
    if not earlier.records:
        names = {tool.name: tool.source for tool in fresh}
    for name, entry in earlier.entries.items():
        if (source := routes.get(_route(_digests(entry)), names.get(name))) is not None:
            claims[source].append(unclaimed.pop(name))

    draft.tools, draft.policy = [], earlier.manifest.policy
    report = [] if earlier.records else [_NO_RECORDS]
    for name, server in draft.servers.items():
        if name not in earlier.servers:
            report.append(f"added    the server {name}")
        elif any(server.get(key) != earlier.servers[name].get(key) for key in ("url", "command")):
            report.append(
                f"kept     the server {name} where the manifest has it, which is elsewhere"
            )
    draft.servers |= earlier.servers
    for tool in fresh:
        base = bases.get(tool.source)
        draft.tools += [_merged(tool, entry, base, report) for entry in claims[tool.source]]
        if base and not claims[tool.source]:
            report.append(f"left out {tool.name}, which the earlier manifest dropped")
        elif not claims[tool.source]:
            tool.name = marked(tool) if tool.name in earlier.entries else tool.name
            draft.tools.append(tool)
            report.append(f"added    {tool.name} ({tool.source}), as {tool.definition['tier']}")

    gone = [record for record in earlier.records if record not in bases.values()]
    for name, entry in unclaimed.items():
        route = _route(_digests(entry))
        if any(name == record.name or route == _route(record.digests) for record in gone):
            report.append(f"removed  {name}, which is no longer imported")
        else:
            rest = {key: value for key, value in entry.items() if key != "name"}
            draft.tools.append(Proposal("", name, rest, ""))
            report.append(f"kept     {name}, which this upstream does not list")
    return report or ["Nothing has changed upstream."]


def _bases(fresh: list[Proposal], records: list[Record]) -> dict[str, Record]:
    """Each tool's record. One that moved to another path is known by its name."""
    sources = {_digest(tool.source) for tool in fresh}
    by_source = {record.source: record for record in records}
    moved = {record.name: record for record in records if record.source not in sources}
    found = {t.source: by_source.get(_digest(t.source)) or moved.get(t.name) for t in fresh}
    return {source: record for source, record in found.items() if record}


def _merged(tool: Proposal, entry: Entry, base: Record | None, report: list[str]) -> Proposal:
    old, new = _flat(entry), _flat(tool.definition)
    name, changes, conflicts = old.pop("name"), [], []
    fixed = _CREDENTIALS if any(field in old for field in _CREDENTIALS) else ()
    for field in _FIELDS:
        mine, theirs = _digest(old.get(field)), _digest(new.get(field))
        if base is None:
            was = theirs if field in _SETTINGS and mine else mine
        else:
            was = base.digests[field]
        if theirs in (was, mine):
            continue
        # Where the arguments go must stay in step with the schema that names them.
        tied = field in ("upstream.body", "upstream.placement") and "input_schema" in conflicts
        if mine != was or field in fixed or tied:
            conflicts.append(field)
            continue
        changes += [found.path for found in differences(old.get(field), new.get(field), field)]
        old[field] = new.get(field)

    tier = tool.definition["tier"]
    proposed = f"proposed as {tier}: {tool.reason}"
    reason = tool.reason if entry.get("tier") == tier else f"kept; {proposed}"
    if changes:
        more = f" and {len(changes) - 5} more" if len(changes) > 5 else ""
        doubt = "" if entry.get("tier") == tier else f"; it stays {entry.get('tier')}, {proposed}"
        report.append(f"changed  {name}: {', '.join(changes[:5])}{more}{doubt}")
    if conflicts:
        report.append(f"conflict {name}: {', '.join(conflicts)} changed upstream; yours stays")
    return Proposal(tool.source, name, _nested(old), reason, tool.notes)


def _name_of(entry: Entry) -> str:
    name = check_simple_name(parse(entry.get("name"), str, "a tool's name"), "the name")
    parse(entry.get("upstream"), dict[str, Any], f"{name}: upstream")
    return name


def _flat(entry: Entry) -> Entry:
    flat: Entry = {}
    for key, value in entry.items():
        flat |= {f"{key}.{k}": v for k, v in value.items()} if key == "upstream" else {key: value}
    return flat


def _nested(flat: Entry) -> Entry:
    entry: Entry = {}
    for key, value in flat.items():
        if value is not None and key.startswith("upstream."):
            entry.setdefault("upstream", {})[key.removeprefix("upstream.")] = value
        elif value is not None:
            entry[key] = value
    return entry


def _record(tool: Proposal) -> Record:
    return Record(tool.name, _digest(tool.source), _digests(tool.definition))


def _digests(entry: Entry) -> dict[str, str]:
    flat = _flat(entry)
    return {field: _digest(flat.get(field)) for field in _FIELDS}


def _route(digests: dict[str, str]) -> tuple[str, ...]:
    return tuple(digests[field] for field in (*_ROUTE, "upstream.server"))


def _digest(value: Any) -> str:
    return "" if value is None else fingerprint(value)[:10]
