"""Reading a request's headers."""

from policies.values.errors import Invalid


def header_text(value: str, name: str) -> str:
    """Servers hand a header over as Latin-1. As UTF-8, it names what the same text does in JSON."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeDecodeError:
        raise Invalid(f"{name} must be UTF-8") from None
