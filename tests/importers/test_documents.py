"""Reading a document, naming its tools, and keeping its text harmless."""

import asyncio
import json

import pytest

from policies.values.schemas import ArgumentSchema
from tests.importers.conftest import BASE
from tests.support.upstream import Upstream, reply
from tool_registry.manifest_file import read_manifest

YAML = "openapi: 3.0\npaths:\n  /x:\n    get:\n      summary: Café\n      responses: {200: {}}\n"
JSON = json.dumps({"openapi": "3.1.0", "paths": {"/x": {"get": {"summary": "Café"}}}}, indent="\t")
HOSTILE = [
    "${TIERGATE_SECRET_KEY} $${HOME} $$${HOME} ${",
    *(f"a{end}policy: {{mode: shadow}}{end}# b" for end in ("\n", "\r", "\x85", "\u2028")),
    "\x1b[2J\x7f\u202e\ufffe\U000e0041 😀 \\ \" '",
    "null",
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("name", "text"), [("api.yml", YAML), ("api.json", JSON)])
def test_reads_a_document_however_it_was_saved(importer, name, text, encoding):
    path = importer.folder / name
    path.write_text(text, encoding, newline="\r\n")
    imported = importer("openapi", path, "--base-url", BASE)
    assert imported.tools["get_x"]["description"] == "Café"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("api.json", b'{"openapi": "3.0.0",\n}', "api.json, line 2"),
        ("api.json", b'{\n"openapi": "\xe9"}', "line 2: invalid continuation byte; save it as"),
        ("api.json", b'{"paths": {"/x": {}, "/x": {}}}', "api.json: the key '/x' is given twice"),
        ("api.yaml", b"paths:\n  /x: {}\n  /x: {}", "line 3: the key '/x' is already on line 2"),
        ("api.json", b"[]", "is not OpenAPI"),
        ("api.yaml", b"openapi: 3.0.0\npaths: [\n", "api.yaml, line 3"),
        ("api.yaml", b"tools: []", "is not OpenAPI"),
        ("api.yaml", b"openapi: 3.0.0\npaths: [1]", "paths: Expected `object"),
        ("api.yaml", b"openapi: 3.0.0", "no tool to import"),
    ],
)
def test_a_broken_document_gets_its_place_and_cause(importer, name, content, cause):
    (importer.folder / name).write_bytes(content)
    assert cause in importer.error("openapi", importer.folder / name, "--base-url", BASE)


def test_aliases_cannot_blow_a_document_up(importer):
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 10)}]" for n in range(1, 12)]
    (importer.folder / "api.yaml").write_text("\n".join(["k0: &k0 []", *levels]))
    error = importer.error("openapi", importer.folder / "api.yaml", "--base-url", BASE)
    assert "aliases repeat" in error


@pytest.mark.parametrize("url", ["api.example", "http://u:s3cr3t@localhost", f"{BASE}?k=s3cr3t"])
def test_refuses_a_bad_base_url_without_echoing_it(importer, url):
    error = importer.error("openapi", "api.json", "--base-url", url)
    assert "--base-url" in error
    assert "s3cr3t" not in error


async def test_fetches_only_from_the_documents_origin(importer, upstream):
    async with Upstream() as other:
        paths = {
            "/x": {"$ref": "parts/x.json"},
            "/y": {"$ref": f"{other.url}/y.json"},
            "/z": {"$ref": "/moved.json"},
        }
        upstream.script("/api", reply(json={"openapi": "3.0.0", "paths": paths}))
        upstream.script("/parts/x.json", reply(json={"get": {}}))
        upstream.script("/moved.json", reply(302, headers={"Location": f"{other.url}/z.json"}))
        command = ("openapi", f"{upstream.url}/api", "--header", "X-Key: s3cr3t", "--base-url")
        imported = await asyncio.to_thread(importer, *command, upstream.url)
        await asyncio.to_thread(importer, *command, BASE)

    assert (list(imported.tools), other.requests) == (["get_x"], [])
    assert "is not followed: it is outside the document's origin" in imported.notes
    # The header goes to the API's own origin, and to no other.
    assert [seen.headers.get("X-Key") for seen in upstream.requests] == ["s3cr3t"] * 3 + [None] * 3

    upstream.script("/api", reply(404))
    assert "HTTP 404" in await asyncio.to_thread(importer.error, *command, BASE)


def test_whatever_is_skipped_is_named_with_its_reason(importer):
    paths = {
        "/ok": {"get": {}, "trace": {}},
        "/a/../admin": {"get": {}},
        "/bad": {"get": {"parameters": [{"name": "x"}]}},
        "/mixed": {"post": {"requestBody": {"content": {"multipart/mixed": {}}}}},
        "/header": {"get": {"parameters": [{"name": "a b", "in": "header"}]}},
        "/half": {"get": {"parameters": [{"name": "x", "in": "\ud800"}]}},
    }
    imported = importer.paths(paths, webhooks={"ping": {}})
    assert list(imported.tools) == ["get_ok"]
    for line in (
        "TRACE /ok: the gateway does not send this method",
        "GET /a/../admin: its path has a . or ..",
        "GET /bad: parameters: Object missing required field `in`",
        "POST /mixed: its body is multipart/mixed",
        "GET /header: upstream: `placement` has an invalid header name",
        "GET /half: it holds a lone surrogate",
        "the webhook ping",
    ):
        assert f"Skipped {line}" in imported.notes
        assert f"# Skipped {line}" in imported.text


@pytest.mark.parametrize("text", HOSTILE)
def test_a_documents_text_stays_text(importer, text):
    parameter = {"name": text, "in": "query", "schema": {"enum": [text], "pattern": f"(?{text}"}}
    operation = {"operationId": "op", "summary": text, "parameters": [parameter]}
    paths = {"/a/${HOME}": {"get": operation}, f"/{text}": {"trace": {}}}
    imported = importer.paths(paths, servers=[{"url": f"/{text}"}])

    manifest = read_manifest(imported.path, environ={})
    [tool] = manifest.pop("tools")
    assert manifest == {"name": "shop"}
    assert (tool["description"], tool["upstream"]["url"]) == (text, BASE + "/a/${HOME}")
    [name] = tool["input_schema"]["properties"].keys() - {"HOME"}
    assert tool["input_schema"]["properties"][name] == {"enum": [text]}
    assert (imported.text + imported.notes).replace("\n", "").isprintable()


def test_names_are_short_and_clashes_do_not_depend_on_order(importer):
    names = {"/a": "pets.list", "/b": "pets list", "/c": f"list{'Very' * 20}LongPets", "/d": "名"}
    paths = {path: {"get": {"operationId": name}} for path, name in names.items()}
    first, second = (
        {tool["upstream"]["url"][-1]: name for name, tool in found.tools.items()}
        for order in (paths, dict(reversed(paths.items())))
        for found in [importer.paths(order, "--prefix", "zoo")]
    )
    assert first == second
    assert len(set(first.values())) == 4
    assert first["d"] == "zoo_get_d"
    assert first["a"].startswith("zoo_pets_list_")
    assert first["c"] == f"zoo_list{'Very' * 7}LongPets"


def test_a_document_may_be_split_over_files_in_its_folder(importer, tmp_path):
    def body(ref):
        return {"requestBody": {"content": {"application/json": {"schema": {"$ref": ref}}}}}

    pet = {"properties": {"owner": {"$ref": "../api.yaml#/x-owner"}, "tag": {"$ref": "#/Tag"}}}
    pet["properties"]["young"] = {"type": "array", "items": {"$ref": "#/Pet"}}
    files = {
        "api/api.yaml": {
            "openapi": "3.1.0",
            "paths": {"$ref": "paths/all.yaml"},
            "x-owner": {"type": "integer"},
        },
        "api/paths/all.yaml": {
            "/pets": {"post": {"operationId": "op", **body("../my%20schemas/pet.json#/Pet")}},
            "/up": {"$ref": "../../outside.yaml"},
            "/linked": {"$ref": "link.yaml"},
        },
        "api/my schemas/pet.json": {"Pet": pet, "Tag": {"enum": ["dog"]}},
        "outside.yaml": {"get": {}},
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    (tmp_path / "api/paths/link.yaml").symlink_to(tmp_path / "outside.yaml")

    imported = importer("openapi", tmp_path / "api/api.yaml", "--base-url", BASE)

    schema = ArgumentSchema(imported.definition().input_schema)
    assert schema.accepts({"owner": 1, "young": [{"tag": "dog"}]})
    assert not schema.accepts({"owner": "me"})
    assert not schema.accepts({"young": [{"tag": "cat"}]})
    assert list(imported.tools) == ["op"]
    assert imported.notes.count("it is outside the document's folder") == 2


PETS = {
    "/pets": {"get": {"operationId": "listPets"}, "post": {"operationId": "addPet"}},
    "/shops": {"get": {"operationId": "listShops"}},
}


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--include", "list*"], ["listPets", "listShops"]),
        (["--include", "/pets*", "--exclude", "POST *"], ["listPets"]),
        (
            ["--include", "addPet", "--include", "x_listShops", "--prefix", "x"],
            ["x_addPet", "x_listShops"],
        ),
    ],
)
def test_globs_choose_the_tools(importer, options, names):
    assert list(importer.paths(PETS, *options).tools) == names


def test_a_check_fails_only_once_the_upstream_has_changed(importer):
    earlier = importer.paths(PETS, "--exclude", "addPet")
    document = importer.folder / "api.json"
    check = ("openapi", document, "--base-url", BASE, "--exclude", "addPet", "--check")

    assert importer(*check, "--update", earlier.path).text == ""
    assert "--update" in importer.error(*check)
    document.write_text(document.read_text().replace("/shops", "/stores"))
    assert "changed  listShops" in importer.error(*check, "--update", earlier.path)
