"""The chart, and the programs that read it."""

import json
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm"
EVERYTHING = ("--values", Path(__file__).with_name("everything.yaml"))
DEFAULTS = ("--set", "existingSecret=gateway")
EMBEDDED = ("--set", "embedded.enabled=true")


class Failed(Exception):
    """Holds what the program printed."""


def program(name):
    path = ROOT / ".peers/cluster/bin" / name
    if not path.exists():
        pytest.skip(f"{name} is missing: run .ci/install-cluster")
    return path


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise Failed(done.stdout + done.stderr)
    return done.stdout


def render(*values):
    """Each resource, by its template's name."""
    text = run(program("helm"), "template", "tiergate", CHART, "--namespace=tools", *values)
    sources = (part.split("\n", 1) for part in text.split("---\n# Source: ")[1:])
    return {Path(path).stem: YAML(typ="safe").load(body) for path, body in sources}


def pod_of(resource):
    return resource["spec"].get("template", resource)


def dashboard_queries(resources):
    dashboard = json.loads(resources["dashboard"]["data"]["tiergate.json"])
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
