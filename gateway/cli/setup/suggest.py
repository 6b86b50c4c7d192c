"""`tiergate suggest`."""

from decimal import Decimal
from math import ceil
from textwrap import wrap
from typing import Any

import click

from gateway.cli.client import Client
from gateway.cli.options import duration, target_project_option
from gateway.cli.output import one_line, say, show_json
from policies.values.money import money_text


@click.command()
@click.option(
    "--since",
    type=duration,
    default="30d",
    show_default=True,
    metavar="DURATION",
    help="How far back to read.",
)
@click.option("--manifest", is_flag=True, help="Print a manifest, with the tools that change.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@target_project_option
def suggest(since: float, manifest: bool, as_json: bool, project: str | None) -> None:
    """Suggest budgets, limits and tools' settings from the project's history.

    Prints a policy patch, under its evidence as comments. Nothing is changed until you apply it:

    \b
    tiergate suggest > patch.yaml && tiergate policy patch patch.yaml
    tiergate suggest --manifest > all.yaml && tiergate apply all.yaml
    """
    from tool_registry.manifest_file import literal

    proposal = Client(project).get("suggestions", seconds=ceil(since))
    proposal["manifest"] = literal(proposal["manifest"])
    if as_json:
        return show_json(proposal["manifest"] if manifest else proposal)
    for note in proposal["notes"]:
        _comment(note)
    for suggestion in proposal["suggestions"]:
        say("#")
        _show_evidence(suggestion)
    say("#")
    if not proposal["suggestions"]:
        _comment("There is nothing to suggest.")
    elif proposal["tools"] and not manifest:
        _comment("A policy patch cannot change a tool. `tiergate suggest --manifest` has them too.")
    return show_json(proposal["manifest" if manifest else "patch"])


def _show_evidence(suggestion: Any) -> None:
    def figure(value: Any) -> str:
        if value is None or not suggestion["currency"]:
            return "none" if value is None else one_line(value)
        return money_text(Decimal(value), suggestion["currency"])

    tool, spread = suggestion["tool"], suggestion["distribution"]
    setting = (f"tool {tool}, " if tool else "") + ".".join(suggestion["path"])
    _comment(f"{setting}: {figure(suggestion['current'])} -> {figure(suggestion['suggested'])}")
    figures = (f"{name} {figure(spread[name])}" for name in ("median", "p90", "p99", "max"))
    _comment(f"{suggestion['measure']}: {', '.join(figures)}", "  ")
    _comment(suggestion["why"], "  ")


def _comment(text: str, indent: str = "") -> None:
    for line in wrap(text, 96, break_long_words=False, break_on_hyphens=False):
        say(f"# {indent}{line}")
