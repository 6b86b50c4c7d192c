"""`tiergate apply`."""

import os
from pathlib import Path
from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import one_line, say, show_warnings
from gateway.cli.remote import calls_api


def _show_changes(applied: Any) -> None:
    for change in applied["changes"]:
        name = "policy" if change["kind"] == "policy" else f"{change['kind']} {change['name']}"
        version = f" (version {change['version']})" if change["version"] else ""
        say(f"{change['action']:<9} {name}{version}")
        for field in change["fields"]:
            say(f"  {field['path']}: {one_line(field['before'])} -> {one_line(field['after'])}")
    show_warnings(applied.get("warnings", ()))
    if applied["dry_run"]:
        say("Dry run: nothing was changed.")
    elif not applied["changes"]:
        say("Nothing to change.")


@click.command()
@click.argument("file", type=Path)
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@click.option("--prune", is_flag=True, help="Remove what a manifest of this name no longer has.")
@calls_api(_show_changes)
def apply(api: Client, file: Path, dry_run: bool, prune: bool) -> Any:
    """Apply a YAML or JSON manifest, all or nothing.

    ${VAR} in a value is filled in from this environment.
    """
    from tool_registry.manifest_file import read_manifest

    query: dict[str, object] = {"dry_run": one_line(dry_run), "prune": one_line(prune)}
    return api.request("POST", "manifests", query=query, body=read_manifest(file, os.environ))
