"""Texts as sets of hashed words, which are cheap to keep and to compare."""

from zlib import crc32

# Lowers letters and blanks out what is no part of a word, many times faster than a regex.
_FOLD = bytes(
    byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256)
).lower()
# Reading no further keeps the cost of a huge text flat.
_MAX_SCANNED = 8192
_SKETCH_WORDS = 48
_SKETCH_BYTES = 32
# A prime number of them, since the low bits of a CRC move in step for similar words.
_BITS = [1 << place for place in range(251)]


def digest(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def words_of(text: str) -> list[int]:
    """Distinct, in order."""
    folded = text[:_MAX_SCANNED].encode(errors="replace").translate(_FOLD)
    return list(map(crc32, dict.fromkeys(folded.split())))


def sketch(words: list[int]) -> bytes:
    """A bit for each word. Long texts are sampled alike, by their lowest hashes."""
    bits = 0
    for word in words if len(words) <= _SKETCH_WORDS else sorted(words)[:_SKETCH_WORDS]:
        bits |= _BITS[word % len(_BITS)]
    return bits.to_bytes(_SKETCH_BYTES)


def overlap(one: bytes, other: bytes) -> float:
    """The share of their words that two sketches have in common."""
    a, b = int.from_bytes(one), int.from_bytes(other)
    return (a & b).bit_count() / (a | b).bit_count() if a | b else 1


def absent_from(sketched: bytes, words: list[int]) -> list[int]:
    bits = int.from_bytes(sketched)
    return [word for word in words if not bits & _BITS[word % len(_BITS)]]
