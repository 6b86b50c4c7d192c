"""Options and value types that several commands share."""

import os
import re
from functools import partial

import click

from policies.values.documents import refuse_repeated_keys
from policies.values.errors import Refused
from policies.values.json_values import decode_json

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

project_option = partial(
    click.option,
    "--project",
    envvar="TIERGATE_PROJECT",
    default="default",
    show_default=True,
    show_envvar=True,
)
target_project_option = project_option(
    default=None, help="On the local gateway. With a TIERGATE_TOKEN, it must be that token's."
)


def comma_lists(_ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Lets a repeatable option take `a,b` too."""
    items = [item.strip() for value in values for item in value.split(",")]
    # An unset shell variable must not widen a token to the defaults.
    if not all(items):
        raise click.BadParameter("a value is empty", param=param)
    return items


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smhdw]?)", text)
    if not match or not float(match[1]):
        raise ValueError(f"{text!r} is not a duration such as 90s, 15m, 12h or 30d")
    return float(match[1]) * _SECONDS[match[2]]


def json_value(text: str) -> object:
    try:
        value = decode_json(os.fsencode(text), what="It", max_depth=64)
        refuse_repeated_keys(text)
    except Refused as error:
        raise click.BadParameter(str(error)) from None
    return value
