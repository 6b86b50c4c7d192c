"""A form, read into the body that the API takes for the same act, and so checked alike."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from policies.values.errors import Invalid

T = TypeVar("T", bound=msgspec.Struct)


def read_form(form: Mapping[str, str], kind: type[T], **more: Any) -> T:
    """Buttons share a form, so the fields that `kind` lacks belong to another one."""
    given = {name: form[name] for name in kind.__struct_fields__ if name in form}
    try:
        return msgspec.convert(given | more, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(str(error).replace(" - at `$.", ", in `")) from None
