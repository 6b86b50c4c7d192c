"""Takes in the `tiergate` package, which the gateway's own wheel holds too."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class IncludePackage(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # Inside in a source archive, and beside in a checkout.
        holder = root if (root / "tiergate").is_dir() else root.parent
        build_data["force_include"][str(holder / "tiergate")] = "tiergate"
