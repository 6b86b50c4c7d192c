"""Texts as sets of hashed words, which are cheap to keep and to compare."""

import re
from zlib import crc32

_WORD = re.compile(rb"[\w\x80-\xff]+")
# Reading no further keeps the cost of a huge text flat.
_MAX_SCANNED = 8192
_SKETCH_WORDS = 48
_SKETCH_BYTES = 32


def digest(text: str) -> int:
    return crc32(text.encode())


def words_of(text: str) -> list[int]:
    """Distinct, in order."""
    return list(map(crc32, dict.fromkeys(_WORD.findall(text[:_MAX_SCANNED].lower().encode()))))


def sketch(words: list[int]) -> bytes:
    """A bit for each word. Long texts are sampled alike, by their lowest hashes."""
    bits = 0
    for word in words if len(words) <= _SKETCH_WORDS else sorted(words)[:_SKETCH_WORDS]:
        bits |= _bit(word)
    return bits.to_bytes(_SKETCH_BYTES)


def overlap(one: bytes, other: bytes) -> float:
    """The share of their words that two sketches have in common."""
    a, b = int.from_bytes(one), int.from_bytes(other)
    return (a & b).bit_count() / (a | b).bit_count() if a | b else 1


def absent_from(sketched: bytes, words: list[int]) -> list[int]:
    bits = int.from_bytes(sketched)
    return [word for word in words if not bits & _bit(word)]


def _bit(word: int) -> int:
    # Multiplied, since the bits of a CRC move in step for similar words.
    return 1 << (word * 2654435761 >> 24 & 255)
