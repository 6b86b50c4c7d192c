"""What an edit changes in a document."""

from typing import Any

import msgspec


class Difference(msgspec.Struct, frozen=True):
    path: str
    before: Any
    after: Any


def differences(before: Any, after: Any, path: str = "") -> list[Difference]:
    if isinstance(before, dict) and isinstance(after, dict):
        # A null that comes or goes, as in `const: null`, shows only beside its neighbours.
        if path and any(before.get(key) is after.get(key) for key in before.keys() ^ after.keys()):
            return [Difference(path, before, after)]
        return [
            difference
            for key in {**before, **after}
            for difference in differences(
                before.get(key), after.get(key), f"{path}.{key}" if path else key
            )
        ]
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        same = not any(differences(*pair, path) for pair in zip(before, after, strict=True))
    else:
        # Python holds that 1 == True; JSON does not.
        same = before == after and isinstance(before, bool) == isinstance(after, bool)
    return [] if same else [Difference(path, before, after)]
