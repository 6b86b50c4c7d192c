"""Keeping a bounded part of what may be a whole file."""

from itertools import islice
from typing import Any

from policies.values.fingerprints import fingerprint
from policies.values.json_values import decode_stored, encode_json

# A document may have this many times the characters of one text.
_TEXTS, _MEMBERS = 8, 16


def preview(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def clip_json(document: str, most: int) -> str:
    """Each text in it is cut to `most` characters. What is kept stays where it was."""
    if len(document) <= most:
        return document
    value = decode_stored(document)
    if len(clipped := encode_json(_clip_texts(value, most)).decode()) <= max(_TEXTS * most, 1000):
        return clipped
    if not isinstance(value, dict):
        return encode_json(clip_text(document, 0)).decode()
    flat = {name[:100]: _flat(item, most // 2) for name, item in islice(value.items(), _MEMBERS)}
    return encode_json(flat).decode()


def clip_text(text: str, most: int) -> str:
    """Its start and its end. The digest keeps two different texts apart."""
    if len(text) <= most:
        return text
    head, tail = text[: most // 2], text[len(text) - most // 2 :]
    note = f"[{len(text) - len(head) - len(tail):,} characters not kept, {fingerprint(text)[:8]}]"
    return "\n".join(filter(None, (head, note, tail)))


def _clip_texts(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {name: _clip_texts(item, most) for name, item in value.items()}
    if isinstance(value, list):
        return [_clip_texts(item, most) for item in value]
    return clip_text(value, most) if isinstance(value, str) else value


def _flat(value: Any, most: int) -> Any:
    if isinstance(value, dict | list):
        return clip_text(encode_json(value).decode(), 0)
    return _clip_texts(value, most)
