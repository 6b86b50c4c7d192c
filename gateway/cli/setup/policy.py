"""`tiergate policy`."""

import os
from pathlib import Path
from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.output import say, show_fields, show_warnings
from gateway.cli.remote import calls_api
from policies.values.json_values import decode_json


@click.group()
def policy() -> None:
    """Read and change the rules of tiers and profiles."""


@policy.command()
@calls_api(show_fields)
def show(api: Client) -> Any:
    """Show the policy in force, defaults included."""
    return api.get("policy")


def _show_version(answer: Any) -> None:
    show_warnings(answer.get("warnings", ()))
    say(f"The policy is at version {answer['version']}.")


@policy.command()
@click.argument("changes", metavar="FILE_OR_JSON")
@calls_api(_show_version)
def patch(api: Client, changes: str) -> Any:
    """Merge changes into the policy. A null puts a key back to its default.

    \b
    tiergate policy patch '{"tiers": {"read_only": {"max_calls_per_minute": 5000}}}'
    """
    from tool_registry.manifest_file import read_document

    if changes.lstrip().startswith("{"):
        document = decode_json(os.fsencode(changes), what="The patch", max_depth=64)
    else:
        document = read_document(Path(changes))
    return api.request("PATCH", "policy", body=document)
