"""The statements in `sql/`, by the name in the comment above each."""

import re
from importlib.resources import files

from tool_registry.transactions import DURABLY

SQL: dict[str, str] = {
    name: statement.replace("{durably}", DURABLY)
    for file in files(__package__).joinpath("sql").iterdir()
    for name, statement in re.findall(
        r"^-- name: (\w+)\n(.*?)(?=^-- name: |\Z)",
        file.read_text("utf-8"),
        re.DOTALL | re.MULTILINE,
    )
}
