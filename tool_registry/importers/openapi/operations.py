"""A tool for each operation. The hosts that a document names are never used for its calls."""

import re
from collections.abc import Mapping
from typing import Any

from policies.values.documents import parse
from policies.values.errors import Invalid
from tool_registry.importers.drafts import Draft, Proposal, define
from tool_registry.importers.naming import name_of_url
from tool_registry.importers.openapi import parts
from tool_registry.importers.openapi.arguments import Arguments
from tool_registry.importers.openapi.bundling import bundle
from tool_registry.importers.openapi.loading import Connect, Files
from tool_registry.importers.openapi.security import Credentials
from tool_registry.importers.schemas import Schemas
from tool_registry.importers.tiers import Signs, propose
from tool_registry.importers.variables import Variables
from tool_registry.manifest_file import literal
from tool_registry.upstreams.http_upstream import RESERVED_HEADERS
from tool_registry.upstreams.urls import parse_url, quote_literal

_METHODS = ("get", "head", "post", "put", "patch", "delete")
_PATH_FIELDS = ("summary", "description", "parameters", "servers")
_IDEMPOTENCY = re.compile(r"(?i).*idempoten(cy|ce|t)([-_]?(key|token|id))?")
# OpenAPI has these described elsewhere, and ignored as parameters.
_IGNORED_HEADERS = RESERVED_HEADERS | {"accept", "content-type"}


def import_openapi(
    source: str,
    *,
    base_url: str,
    name: str | None,
    headers: list[str],
    environ: Mapping[str, str],
    connect: Connect,
) -> Draft:
    try:
        base = parse_url(base_url)
    except ValueError as error:
        raise Invalid(f"--base-url: {error}") from None
    if base.names or "?" in base_url:
        raise Invalid("--base-url: it can have no placeholder and no query")
    # Not after the document's title: the name decides what `--prune` removes.
    draft = Draft(name or name_of_url(base_url))
    variables = Variables(draft, environ)
    sent, printed = variables.headers(headers)
    raw, unread = bundle(Files(source, headers=sent, headers_for=base.origin, connect=connect))
    with draft.skipping("the document"):
        _Importer(raw, Schemas(raw, unread), base_url.rstrip("/"), variables, printed).fill(draft)
    return draft


class _Importer:
    def __init__(
        self,
        raw: dict[str, Any],
        schemas: Schemas,
        base_url: str,
        variables: Variables,
        headers: dict[str, str],
    ) -> None:
        whole = raw | {"paths": schemas.follow(raw.get("paths"))}
        self._document, self._schemas = parse(whole, parts.Document), schemas
        self._base_url, self._variables, self._headers = base_url, variables, headers
        # What each POST says of itself, by its path without a suffix such as .json.
        self._posts = {
            re.sub(r"\.\w+$", "", path): str(post.get("summary") or post.get("description") or "")
            for path, item in (self._document.paths or {}).items()
            if isinstance(item, dict) and isinstance(post := item.get("post"), dict)
        }

    def fill(self, draft: Draft) -> None:
        for path, item in (self._document.paths or {}).items():
            if not path.startswith("x-"):
                with draft.skipping(path):
                    self._path(draft, path, parse(self._schemas.follow(item), dict[str, Any]))
        for name in self._document.webhooks or {}:
            draft.skipped[f"the webhook {name}"] = "the API sends it, so it is no tool"
        servers = [str(server.get("url", "")) for server in self._document.servers or ()]
        prefix = re.sub(r".*//[^/]*", "", next(iter(servers), self._document.base_path)).rstrip("/")
        if not self._base_url.endswith(prefix):
            draft.notes.append(f"The document puts its paths under {prefix}; --base-url does not.")

    def _path(self, draft: Draft, path: str, item: dict[str, Any]) -> None:
        shared = parse(item.get("parameters") or [], list[Any], "parameters")
        for key, raw in item.items():
            if key in _PATH_FIELDS or key.startswith("x-"):
                continue
            with draft.skipping(f"{key.upper()} {path}"):
                if key.lower() not in _METHODS:
                    raise Invalid("the gateway does not send this method")
                operation = parse(self._schemas.follow(raw), parts.Operation)
                operation.parameters = shared + (operation.parameters or [])
                operation.servers = operation.servers or item.get("servers")
                draft.add(self._proposal(key.upper(), path, operation))

    def _proposal(self, method: str, path: str, operation: parts.Operation) -> Proposal:
        notes = ["deprecated"] if operation.deprecated else []
        if operation.servers and operation.servers != self._document.servers:
            notes.append("the document gives it a server of its own; check its URL")
        arguments = Arguments(self._schemas, method, notes)
        upstream = self._upstream(method, path, operation, arguments, notes)
        schema = arguments.schema()
        name = str(operation.operation_id or "")
        name = name if re.search(r"[A-Za-z]", name) else f"{method.lower()} {path}"
        texts = [text.strip() for text in (operation.summary, operation.description) if text]
        description = "\n\n".join(dict.fromkeys(texts))
        guess = propose(
            Signs(
                name,
                description,
                schema,
                method=method,
                path=path,
                parent_summary=self._posts.get(path.rpartition("/")[0], ""),
                answers_created="201" in (operation.responses or {}),
                answer_fields=parts.answer_fields(operation, self._schemas),
            )
        )
        definition = define(guess, description, upstream, input_schema=schema)
        return Proposal(f"{method} {path}", name, definition, guess.reason, notes + guess.notes)

    def _upstream(
        self,
        method: str,
        path: str,
        operation: parts.Operation,
        arguments: Arguments,
        notes: list[str],
    ) -> dict[str, Any]:
        document, schemas = self._document, self._schemas
        credentials = Credentials(self._variables, self._headers, notes)
        security = document.security if operation.security is None else operation.security
        credentials.meet(security or [], document, schemas, self._base_url)
        listed = parts.parameters_of(operation.parameters or [], document, schemas)
        parameters = [parameter for parameter in listed if not credentials.claims(parameter)]

        url = self._base_url + _template(path, parameters, arguments)
        upstream: dict[str, Any] = {"method": method, "url": literal(url)}
        for parameter in parameters:
            if parameter.at == "header" and _IDEMPOTENCY.fullmatch(parameter.name):
                upstream["idempotency_header"] = literal(parameter.name)
                notes += _key_notes(schemas.members(parameter.schema))
            elif parameter.at == "header" and parameter.name.lower() in _IGNORED_HEADERS:
                notes.append(f"the header {parameter.name} is the gateway's to set")
            elif parameter.at in ("query", "header"):
                arguments.add(parameter)
        if body := parts.body_of(operation, parameters, document, schemas):
            arguments.add_body(body)
        if arguments.content_type:
            credentials.headers.setdefault("Content-Type", literal(arguments.content_type))
        upstream |= {"body": arguments.body} if arguments.body != "json" else {}
        upstream |= {"placement": literal(arguments.placement)} if arguments.placement else {}
        return upstream | credentials.fields()


def _template(path: str, parameters: list[parts.Parameter], arguments: Arguments) -> str:
    # Some documents tell two operations at one path apart by a #fragment.
    pieces = re.split(r"\{([^{}]+)\}", "/" + path.partition("#")[0].removeprefix("/"))
    if re.search(r"(?i)/(\.|%2e){1,2}(/|\?|$)", "x".join(pieces[::2])):
        raise Invalid("its path has a . or .. that could lead out of the base URL")
    declared = {parameter.name: parameter for parameter in parameters if parameter.at == "path"}
    filled = {
        name: arguments.add_path(
            declared.get(name) or parts.Parameter(name=name, at="path", schema={"type": "string"})
        )
        for name in dict.fromkeys(pieces[1::2])
    }
    pieces[1::2] = [filled[name] for name in pieces[1::2]]
    pieces[::2] = map(quote_literal, pieces[::2])
    return "".join(pieces)


def _key_notes(members: list[dict[str, Any]]) -> list[str]:
    for member in members:
        length = member.get("maxLength")
        if member.get("format") == "uuid" or (isinstance(length, int) and length < 37):
            return ["its idempotency key has a form that a call id (37 characters) may not fit"]
    return []
