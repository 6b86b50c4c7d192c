"""Records what this version promises and stores: `python -m tests.compatibility.release`.

Run it once for each release, and commit the new folder under `released/`. Never change an old one.
"""

import asyncio
import hashlib
import json
import sys
from importlib.metadata import version
from pathlib import Path

from policies.values.json_values import encode_json
from tests.compatibility.messages import messages
from tests.compatibility.stored import project_on, write_database
from tests.compatibility.surfaces import ROOT, SURFACES
from tests.support.postgres import PostgresServer

RELEASED = Path(__file__).parent / "released"


def releases():
    return sorted(RELEASED.iterdir())


def migration_digests():
    files = sorted((ROOT / "migrations/versions").glob("*.py"))
    return {file.name: hashlib.sha256(file.read_text().encode()).hexdigest() for file in files}


def _write(file, entries):
    """An entry a line."""
    lines = (f"{json.dumps(name)}: {encode_json(entries[name]).decode()}" for name in entries)
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


async def main():
    folder = RELEASED / version("tiergate")
    if folder.exists():
        sys.exit(f"{folder.name} is recorded already. Raise the version in pyproject.toml first.")
    with PostgresServer() as postgres:
        dump, record = await write_database(await postgres.create_database())
        async with project_on(await postgres.create_database()) as project:
            sent = await messages(project)
    folder.mkdir()
    _write(folder / "messages.json", dict(sorted(sent.items())))
    (folder / "database.sql").write_text(dump, encoding="utf-8")
    _write(folder / "database.json", record)
    _write(folder / "migrations.json", migration_digests())
    for name, surface in SURFACES.items():
        _write(folder / f"{name}.json", dict(sorted(surface().items())))


if __name__ == "__main__":
    asyncio.run(main())
