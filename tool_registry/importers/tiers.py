"""Proposing a tier from the words that an upstream uses. In doubt, the stricter one.

Something reads only if its method or its server says so, and no word says otherwise. Anything
else takes the first tier that fits: financial, admin, compute, communication, mutation.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from policies.config.effects import ON_A_SCREEN, REPEATING, Effect, infer_effect
from policies.config.tiers import WRITES, Tier
from policies.replies.body import field as member
from policies.replies.body import string
from tool_registry.definitions import argument_names
from tool_registry.importers import words as vocabulary
from tool_registry.importers.meanings import labels_of, spend_of
from tool_registry.importers.words import spelt, words

_SECRET_FIELD = re.compile(
    r"(password|secret|(access|auth|refresh)_token|(api|private)_key|kube_?config"
    r"|connection_(string|uri))$"
)


@dataclass(frozen=True)
class Signs:
    name: str
    summary: str
    schema: dict[str, Any]
    # For an HTTP operation.
    method: str | None = None
    path: str = ""
    # Of the POST one level up, as /orders is from /orders/express.
    parent_summary: str = ""
    answers_created: bool = False
    answer_fields: list[str] = field(default_factory=list)
    # For an MCP tool.
    read_only_hint: bool = False


@dataclass(frozen=True)
class TierGuess:
    tier: Tier
    reason: str
    creates: bool = False
    repeatable: bool = False
    spend: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def propose(signs: Signs) -> TierGuess:
    said = _Wording(signs)
    reads, why = _reads(signs, said)
    if reads:
        if secret := _secret(signs, said):
            return TierGuess(Tier.ADMIN, f'it reads, but may reveal a secret ("{secret}")')
        return TierGuess(Tier.READ_ONLY, why)
    effect = infer_effect(signs.name, argument_names(signs.schema))
    tier, sign = _write_tier(said)
    # On a screen, a `key` is no credential and a `drop` removes nothing.
    if (
        effect in ON_A_SCREEN
        and tier is Tier.ADMIN
        and _any(said.subject, vocabulary.CONTROL - {"key", "drop"}) is None
    ):
        tier, sign = Tier.MUTATION, None
    if effect in REPEATING and tier in (Tier.MUTATION, Tier.COMPUTE):
        reason = (
            f"{why}, and {sign or 'its name suggests a step that does something new each time'}"
        )
        return TierGuess(tier, reason, repeatable=True)
    creates = tier in WRITES and _creates(signs, said, effect)
    spend, notes = spend_of(signs.schema) if tier is Tier.FINANCIAL else ({}, [])
    labels = labels_of(signs.schema, tier, signs.path)
    reason = f"{why}, and {sign}" if sign else why
    return TierGuess(tier, reason, creates, spend=spend, labels=labels, notes=notes)


def propose_for_mcp(listed: dict[str, Any]) -> TierGuess:
    """For a tool as its server lists it, which may be anything at all."""
    said = string(listed, "description") or string(listed, "title")
    schema = listed.get("inputSchema")
    schema = schema if isinstance(member(schema, "properties"), dict) else {}
    reads = member(listed, "annotations", "readOnlyHint") is True
    return propose(Signs(string(listed, "name"), said, schema or {}, read_only_hint=reads))


class _Wording:
    def __init__(self, signs: Signs) -> None:
        name, path = spelt(signs.name), words(re.sub(r"\{[^}]*\}", "", signs.path))
        # A name made from the method and the path, as in `get-users-logout`, adds no verb.
        made_up = name == spelt(f"{signs.method} {signs.path}")
        if made_up and not (signs.method == "GET" and signs.path.endswith("}")):
            del name[0]
        self.name = words(" ".join(name))
        segments = re.sub(r"\{[^}]*\}|\.(json|xml)$", "", signs.path).rstrip("/").split("/")
        self.last_segment = words(segments[-1])
        # As in /orders:search and /_count, where it can only be a verb.
        self.ends_in_a_verb = bool(re.search(r"^_|:", segments[-1]))
        self.action = self.name + self.last_segment
        # A plural, as in /orders, is no verb.
        self.verbs, self.last_verbs = name + spelt(segments[-1]), spelt(segments[-1])
        # In issueListLabels, `issue` is only a heading: the path has it as a collection.
        collections = [words(each) for each in segments if spelt(each) != words(each)]
        follows = self.name[1:2]
        self.has_heading = bool(follows) and (
            self.name[:1] in collections or follows[0] in vocabulary.SURELY_READS
        )
        # What it belongs to says little, as in /accounts/{id}/notes, but /admin/ says much.
        self.subject = self.action + [w for w in path if w in vocabulary.REALMS]
        self.summary, self.parent_summary = map(_sentence, (signs.summary, signs.parent_summary))
        self.deletes = signs.method == "DELETE" or bool(_any(self.action, vocabulary.REMOVES))
        properties = signs.schema.get("properties", {})
        self.arguments = {"_".join(words(name)): schema for name, schema in properties.items()}


def _reads(signs: Signs, said: _Wording) -> tuple[bool, str]:
    read = _any(said.name, vocabulary.READS)
    effect = _any(said.verbs, vocabulary.EFFECTS)
    told = _any(said.summary[:1], vocabulary.SAYS_IT_READS) if signs.method != "POST" else None
    # The words that may be verbs, though they are often nouns.
    doubtful = [after for word, after in pairwise(said.verbs) if word in ("and", "or", "then")]
    if not (read or told):
        doubtful = said.verbs
    elif not read and told == "return":
        doubtful += said.last_verbs
    elif [read] != said.name[:1] and not (told or said.has_heading):
        doubtful += said.verbs[:1]
    effect = effect or _any(doubtful, vocabulary.DOUBTFUL_EFFECTS)
    lead = vocabulary.EFFECTS if read else vocabulary.DOUBTFUL_EFFECTS
    effect = effect or _any(said.summary[:1], lead)

    if signs.method is None and not signs.read_only_hint:
        return False, "its server does not mark it read-only"
    if signs.method in (None, "GET", "HEAD"):
        claim = f"a {signs.method}" if signs.method else "its server marks it read-only"
        effect = effect or _program(said) or _any(said.subject, ("oauth",))
        if effect:
            return False, f'{claim}, but "{effect}" suggests an effect'
        return True, f"{claim}, and no word suggests an effect"
    if signs.method == "POST" and (read := _verb_of_a_read(said)):
        doubt = effect or signs.answers_created or _any(said.action, vocabulary.MONEY)
        if not (doubt or _program(said) or _takes_a_query_language(said)):
            return True, f'a POST, but "{read}" says that it only reads'
    return False, f"a {signs.method}"


def _verb_of_a_read(said: _Wording) -> str | None:
    name, last = (
        [w for w in each if w not in vocabulary.QUANTIFIERS]
        for each in (said.name, said.last_segment)
    )
    verb = _any(name[:1], vocabulary.READS_EVEN_BY_POST) or _any(name[1:2], vocabulary.SURELY_READS)
    if said.ends_in_a_verb:
        verb = verb or _any(last[-1:], vocabulary.READS_EVEN_BY_POST - {"read"})
    # A POST to /listings lists something for sale.
    if verb == "list" and not _any(last, vocabulary.READS_EVEN_BY_POST):
        return None
    return None if _any(said.verbs, vocabulary.REWRITES) else verb


def _write_tier(said: _Wording) -> tuple[Tier, str | None]:
    arguments = words(" ".join(said.arguments))
    of_code = _any(said.subject + arguments, vocabulary.VERSION_CONTROL)
    money = _any(
        said.subject, vocabulary.MONEY - vocabulary.ALSO_OF_CODE if of_code else vocabulary.MONEY
    )
    money = money or _any(said.summary, vocabulary.PAYMENTS)
    if _any(said.name[:1], vocabulary.BOOKS):
        money = money or _any(arguments, ("price",))
    if money := money or _any(arguments, vocabulary.AMOUNTS):
        return Tier.FINANCIAL, f'"{money}" suggests money'
    if money := _any(said.parent_summary, vocabulary.PAYMENTS):
        return Tier.FINANCIAL, f'the POST one level up speaks of money ("{money}")'
    if control := _any(said.subject, vocabulary.CONTROL) or _any(said.arguments, vocabulary.GRANTS):
        return Tier.ADMIN, f'"{control}" suggests control of access or of the system'
    # In repoDeleteFile, what goes is a file.
    has_object = said.name[2:] and _any(said.name[1:2], vocabulary.REMOVES)
    removed = said.action[2:] if has_object else said.action
    if said.deletes and (whole := _any(removed, vocabulary.WHOLES)):
        return Tier.ADMIN, f'it may remove much at once ("{whole}")'
    about = re.split(r" (?:by|from|id|with)\b", " ".join(said.name))[0].split()
    if set(about) - vocabulary.LIFECYCLE - {"post", "put", "patch"} == {"user"}:
        return Tier.ADMIN, "it manages users"
    if said.deletes:
        return Tier.MUTATION, None
    program, message = _program(said), _message(said)
    if program in vocabulary.SHELLS or (program and not message):
        return Tier.COMPUTE, (
            f'"{program}" suggests that it runs code. A compute call can be sent twice, '
            "so make it a mutation unless it is sandboxed"
        )
    if message:
        return Tier.COMMUNICATION, f'"{message}" suggests that it reaches people'
    return Tier.MUTATION, None


def _program(said: _Wording) -> str | None:
    if _any(said.name[:1], vocabulary.READS) or _any(said.action, ("sql", "query")):
        return None
    if shell := _any(said.action, vocabulary.SHELLS):
        return shell
    runs = _any(said.action, vocabulary.RUNS)
    return _any([*said.action, *said.arguments], vocabulary.PROGRAMS) if runs else None


def _message(said: _Wording) -> str | None:
    return (
        _any(said.action + said.summary[:1], vocabulary.SENDS)
        or _any(said.action, vocabulary.MESSAGES)
        or _any(said.arguments, vocabulary.RECIPIENTS | {"phone_number"})
    )


def _takes_a_query_language(said: _Wording) -> bool:
    """Text in SQL or GraphQL can write, whatever the operation is called."""
    texts = [
        name
        for name, schema in said.arguments.items()
        if isinstance(schema, dict) and "string" in schema.get("type", "")
    ]
    languages = vocabulary.QUERIES - ({"query"} if "search" in said.name else set())
    return bool(_any(texts, languages) or _any(said.action, languages - {"query"}))


def _secret(signs: Signs, said: _Wording) -> str | None:
    for name in signs.answer_fields:
        if _SECRET_FIELD.search(_id(name)):
            return name
    named = vocabulary.CREDENTIAL.search("_".join(said.action))
    # In a summary, only as what it gets: the rest may say how to sign in.
    named = named or vocabulary.CREDENTIAL.search("_".join(said.summary[:5]))
    return named[0] if named else _any(said.action, vocabulary.SECRETS)


def _creates(signs: Signs, said: _Wording, effect: Effect) -> bool:
    """A POST that names no other verb is taken to add to the collection at its path."""
    if signs.method != "POST":
        # An MCP tool has only its name to go by, and `add` is as often a step that can be undone.
        return signs.method is None and effect is Effect.CREATE and not said.deletes
    if signs.answers_created or _any(said.name + said.summary[:1], vocabulary.CREATES):
        return signs.answers_created or not said.deletes
    verbs = vocabulary.DOUBTFUL_EFFECTS - {"post", "start"}
    return not _any(said.name + said.summary[:1], verbs | vocabulary.READS)


def _sentence(text: str) -> list[str]:
    return words(re.split(r"\.\s|\n", text.strip(), maxsplit=1)[0])


def _id(name: str) -> str:
    return "_".join(words(name))


def _any(found: Iterable[str], wanted: Iterable[str]) -> str | None:
    return next((word for word in found if word in wanted), None)
