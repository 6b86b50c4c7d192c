"""Checking arguments against a tool's JSON Schema."""

from itertools import islice
from typing import Any

import jsonschema_rs

from policies.values.errors import Invalid

_MAX_PROBLEMS = 10


class ArgumentSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        try:
            # Offline, so that a `$ref` can make the gateway read no URL and no file.
            self._validator = jsonschema_rs.validator_for(schema, offline=True)
        except jsonschema_rs.ValidationError as error:
            place = "".join(f".{step}" for step in error.instance_path)
            raise Invalid(f"input_schema{place}: {_short(error.message)}") from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise Invalid(f"input_schema: {_short(str(error))}") from None

    def check(self, arguments: dict[str, Any]) -> None:
        if self._validator.is_valid(arguments):
            return
        problems = [
            f"{'.'.join(map(str, error.instance_path)) or 'arguments'}: {error.message}"
            for error in islice(self._validator.iter_errors(arguments), _MAX_PROBLEMS + 1)
        ]
        more = "; and more" if len(problems) > _MAX_PROBLEMS else ""
        raise Invalid("; ".join(map(_short, problems[:_MAX_PROBLEMS])) + more)


def _short(message: str) -> str:
    """The value comes first and can be huge, while the complaint comes last."""
    return message if len(message) <= 240 else f"{message[:100]} … {message[-137:]}"
