"""The code of an earlier release, from this repository's history, to run beside today's."""

import io
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMITS = {"0.1.0": "f4fd6e2", "before-rules": "4515690", "before-servers": "d27d3ab"}


class NoSuchHistory(Exception):
    pass


@contextmanager
def source_of(release):
    """A folder in which `python -m gateway` is that release, on this environment's libraries."""
    try:
        archive = subprocess.run(
            ["git", "archive", COMMITS[release]], cwd=ROOT, capture_output=True, check=True
        )
    except (FileNotFoundError, subprocess.CalledProcessError):
        raise NoSuchHistory(f"Release {release} needs git, and a clone with its history") from None
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
        yield Path(folder)
