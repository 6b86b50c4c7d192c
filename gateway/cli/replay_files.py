"""Reading what `tiergate replay` is given: recorded runs, and a policy to try on them."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from policies.config.policy import DEFAULT_POLICY, Policy, build_policy
from policies.replay.recordings import MAX_DEPTH, RecordedRun, Traits
from policies.values.documents import parse, unique_keys
from policies.values.errors import Invalid, Malformed, Refused
from policies.values.json_values import decode_json
from tool_registry.manifest_file import read_document
from tool_registry.manifests import Manifest
from tool_registry.overrides import patch_overrides


def read_runs(file: BinaryIO, name: str) -> Iterator[RecordedRun]:
    """One at a time, so that a file may be larger than memory."""
    number = 0
    try:
        for line in gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file:
            number += 1
            if text := line.decode("utf-8-sig").strip().encode():
                record = decode_json(text, what="The record", max_depth=MAX_DEPTH, wrappers=3)
                # That reader is exact about numbers, and blind to a repeated key.
                json.loads(text, object_pairs_hook=unique_keys, parse_int=str)
                yield parse(record, RecordedRun)
    except UnicodeDecodeError:
        raise Invalid(f"{name}, line {number}: this is not UTF-8 text; save it as that") from None
    except Malformed as error:
        raise Invalid(f"{name}, line {number}: {error}; each line holds one whole run") from None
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
