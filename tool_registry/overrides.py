"""A project's own settings, which are laid over the default policy."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from policies.config.policy import Policy, build_policy
from policies.config.tiers import (
    with_tier_keys,
)
from policies.values.documents import entries, merge_patch
from policies.values.errors import Invalid
from policies.values.names import check_simple_name


def patch_overrides(
    overrides: dict[str, Any], patch: Any, *, whole_rules: bool = False
) -> dict[str, Any]:
    """Apply a merge patch to a project's overrides. A null goes back to the default.

    A manifest gives each rule and limit whole, or deleting `mode: shadow` would change nothing.
    """
    if not isinstance(patch, dict):
        raise Invalid("A policy patch must be an object")
    # These two come along when someone edits what they fetched and sends it back.
    patch = with_tier_keys({k: patch[k] for k in patch if k not in ("version", "warnings")}, "")
    for field in ("rules", "limits") if whole_rules else ():
        if named := dict.fromkeys(name for name, _ in entries(patch, field)):
            overrides = merge_patch(overrides, {field: named})
    if isinstance(profiles := patch.get("profiles"), dict):
        patch["profiles"] = {
            check_simple_name(name, "The profile"): with_tier_keys(profile, f"profiles.{name}.")
            for name, profile in profiles.items()
        }
    patched: dict[str, Any] = merge_patch(overrides, patch)
    return patched


def readable_part(overrides: dict[str, Any]) -> Policy:
    """Without what only a later release knows. That may be a cap, so no call is sent under this."""
    with suppress(Invalid):
        return build_policy(overrides)
    kept: dict[str, Any] = {}
    for setting in _one_by_one(overrides):
        with suppress(Invalid):
            build_policy(more := merge_patch(kept, setting))
            kept = more
    return build_policy(kept)


def _one_by_one(overrides: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key, value in overrides.items():
        for part in _one_by_one(value) if value and isinstance(value, dict) else [value]:
            yield {key: part}


def without(overrides: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """With each of `settings` back at its default. A rule or a limit goes whole."""
    left = dict(overrides)
    for key, value in settings.items():
        kept = left.pop(key, None)
        if isinstance(value, dict) and isinstance(kept, dict):
            inner = dict.fromkeys(value) if key in ("rules", "limits") else value
            if rest := without(kept, inner):
                left[key] = rest
    return left
