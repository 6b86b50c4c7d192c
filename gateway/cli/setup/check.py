"""`tiergate check`."""

import os
import sys
from pathlib import Path

import click

from gateway.cli.output import say, show_warnings


@click.command()
@click.argument("manifests", metavar="MANIFEST...", type=Path, nargs=-1, required=True)
@click.option("--cases", type=Path, metavar="FILE", help="Calls, and the status each should get.")
def check(manifests: tuple[Path, ...], cases: Path | None) -> None:
    """Validate manifests, and run cases against them. Exits 1 on a failure.

    It needs no gateway, no database and no secrets.
    """
    from policies.replay.cases import Cases, run_case
    from policies.values.documents import parse
    from tool_registry.editing.manifests import at_place
    from tool_registry.manifest_file import read_document
    from tool_registry.offline import read_project

    project = read_project(manifests, os.environ)
    show_warnings(project.warnings)
    say(f"Valid. Tools: {len(project.tools)}. Warnings: {len(project.warnings)}.")
    if cases is None:
        return
    document, failed = read_document(cases), 0
    with at_place(str(cases)):
        listed = parse(document, Cases).cases
    for case in listed:
        with at_place(f"{cases}: {case.name}"):
            problem = run_case(case, project.tools, project.policy)
        say(f"FAILED {case.name}: {problem}" if problem else f"passed {case.name}")
        failed += problem is not None
    say(f"Cases: {len(listed)}. Failed: {failed}.")
    sys.exit(1 if failed else 0)
