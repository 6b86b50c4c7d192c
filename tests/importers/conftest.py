"""`tiergate import`, run as a user would, and its manifest read as `tiergate apply` does."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from gateway.cli import main
from gateway.upstreams.http_request import build_request
from policies.values.schemas import ArgumentSchema
from tool_registry.definitions import parse_definition
from tool_registry.manifest_file import read_document, read_manifest

BASE = "http://127.0.0.1:9/v1"


class AnyVariable(dict):
    """An environment in which each variable holds its own name."""

    def __contains__(self, name):
        return True

    def __missing__(self, name):
        return f"value-of-{name}"


@dataclass
class Imported:
    path: Path
    text: str
    notes: str

    @property
    def tools(self):
        """By name, as written."""
        return {tool["name"]: tool for tool in read_document(self.path)["tools"]}

    def definition(self, name="op"):
        [tool] = [t for t in read_manifest(self.path, AnyVariable())["tools"] if t["name"] == name]
        return parse_definition(name, tool)

    def request(self, arguments, name="op"):
        definition = self.definition(name)
        ArgumentSchema(definition.input_schema).check(arguments)
        return build_request(definition.upstream, arguments)


class Importer:
    def __init__(self, folder):
        self.folder, self._count = folder, 0

    def __call__(self, *arguments, **variables):
        result = self._invoke(arguments, variables)
        assert result.exit_code == 0, result.output
        self._count += 1
        path = self.folder / f"manifest-{self._count}.yaml"
        path.write_bytes(result.stdout_bytes)
        return Imported(path, result.stdout, result.stderr)

    def error(self, *arguments, **variables):
        result = self._invoke(arguments, variables)
        assert (result.exit_code, result.stdout) == (1, ""), result.output
        return result.stderr

    def paths(self, paths, *options, **document):
        path = self.folder / "api.json"
        version = {} if "swagger" in document else {"openapi": "3.0.3"}
        path.write_text(json.dumps(version | document | {"paths": paths}))
        return self("openapi", path, "--base-url", BASE, "--name", "shop", *options)

    def operation(self, route, operation, *options, **document):
        """A document with one operation, called `op`."""
        method, path = route.split()
        paths = {path: {method.lower(): {"operationId": "op", **operation}}}
        return self.paths(paths, *options, **document)

    def _invoke(self, arguments, variables):
        arguments = ["import", *map(str, arguments)]
        return CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False)


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)
