"""Reading what `tiergate replay` is given: recorded runs, and a policy to try on them."""

import gzip
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from policies.replay.player import Setup
from policies.replay.recordings import MAX_DEPTH, RecordedRun
from policies.values.documents import parse, refuse_repeated_keys
from policies.values.errors import Invalid, Malformed, Refused
from policies.values.json_values import decode_json
from tool_registry.offline import read_project


def read_runs(file: BinaryIO, name: str) -> Iterator[RecordedRun]:
    """One at a time, so that a file may be larger than memory."""
    number = 0
    try:
        for line in gzip.GzipFile(fileobj=file) if name.endswith(".gz") else file:
            number += 1
            if text := line.decode("utf-8-sig").strip().encode():
                record = decode_json(text, what="The record", max_depth=MAX_DEPTH, wrappers=3)
                # That reader is exact about numbers, and blind to a repeated key.
                refuse_repeated_keys(text)
                yield parse(record, RecordedRun)
    except UnicodeDecodeError:
        raise Invalid(f"{name}, line {number}: this is not UTF-8 text; save it as that") from None
    except Malformed as error:
        raise Invalid(f"{name}, line {number}: {error}; each line holds one whole run") from None
    except Refused as error:
        raise Invalid(f"{name}, line {number}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise Invalid(f"{name}, after line {number}: {error}") from None


def read_setup(path: Path | None) -> Setup:
    """A policy patch, or a manifest, whose tools then overrule what was recorded of them."""
    project = read_project([path] if path else [], os.environ, partial=True)
    return Setup(project.policy, project.tools, project.untiered)
