"""Reading what `tiergate replay` is given: recorded runs, and a policy to try on them."""

import gzip
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from policies.documents import parse
from policies.errors import Invalid, Refused
from policies.json_values import decode_json
from policies.policy import DEFAULT_POLICY, Policy, build_policy, patch_overrides
from policies.recordings import RecordedRun, Traits
from tool_registry.manifest_file import read_document
from tool_registry.manifests import Manifest

_MAX_DEPTH = 256


def read_runs(file: BinaryIO, name: str) -> Iterator[RecordedRun]:
    """One at a time, so that a file may be larger than memory."""
    number = 0
    try:
        for line in gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file:
            number += 1
            # Files that were joined end to end have a byte-order mark on any line.
            if line := line.removeprefix(BOM_UTF8).strip():
                yield parse(decode_json(line, what="The record", max_depth=_MAX_DEPTH), RecordedRun)
    except Refused as error:
        raise Invalid(f"{name}, line {number}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"{name}, after line {number}: {error}") from None


def read_policy(path: Path | None) -> tuple[Policy, dict[str, Traits]]:
    """A policy patch, or a manifest, whose tools then overrule what was recorded of them."""
    if path is None:
        return DEFAULT_POLICY, {}
    document: Any = read_document(path)
    try:
        manifest = Manifest(policy=document)
        if document.keys() & set(Manifest.__struct_fields__):
            manifest = parse(document, Manifest)
        traits = {
            str(tool.get("name")): parse(tool, Traits, f"tools[{index}]")
            for index, tool in enumerate(manifest.tools or ())
        }
        return build_policy(patch_overrides({}, manifest.policy or {})), traits
    except Invalid as error:
        raise Invalid(f"{path}: {error}") from None
