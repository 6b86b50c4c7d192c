"""What a call can be found by at once, however many are stored."""

from policies.state.calls import CallRecord
from policies.state.meanings import secret_label
from policies.values.errors import Invalid
from policies.values.names import is_simple_name, quoted

LABEL, RULE = "label:", "rule:"
MAX_LABEL = 255


def tags_of(call: CallRecord) -> list[str]:
    labels = [f"{LABEL}{name}:{value}" for name, value in call.labels.items()]
    return labels + [RULE + name for name in call.rules]


def read_label(text: str) -> tuple[str, str]:
    name, _, value = text.partition(":")
    if not (is_simple_name(name) and 0 < len(value) <= MAX_LABEL) or "\0" in value:
        raise Invalid(f"label: {quoted(text)} must be a name and a value, as in customer:cus_1")
    return name, value


def tags_for(label: str, key: bytes) -> list[str]:
    """A label has another tag where its value is redacted."""
    name, value = read_label(label)
    return [f"{LABEL}{name}:{stored}" for stored in (value, secret_label(value, key))]
