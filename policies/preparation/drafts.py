"""From a request to the call that the ledger judges. Every door, and every replay, comes this way.

The order is repair, lookups, money, labels, tier, and `set`. A draft does no I/O, so whoever
holds one makes its lookups, and then finishes it.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from policies.access import screening
from policies.access.principals import Principal
from policies.config.coding_tools import kind_of, without_asides
from policies.config.policy import Policy
from policies.config.rules import Lookup, Rule
from policies.config.tiers import Tier, riskiest
from policies.config.tools import Tool
from policies.expressions.inputs import Failed
from policies.expressions.scope import Scope
from policies.loops.actions import describe_action, describe_hooked
from policies.preparation import amounts
from policies.preparation.fills import with_fills, without_fills
from policies.preparation.likeness import Deed
from policies.preparation.repair import repair
from policies.preparation.spelling import refuse_other_spellings
from policies.state.calls import Call
from policies.state.hooks import Hook
from policies.state.meanings import Meaning, counts_for, secret_label
from policies.state.tags import MAX_LABEL
from policies.values.documents import refuse_repeated_keys
from policies.values.envelope import Envelope
from policies.values.errors import Invalid
from policies.values.fingerprints import fingerprint
from policies.values.json_values import encode_json
from policies.values.listed_schemas import with_own_names
from policies.values.redaction import masked, secrets_in


class Draft:
    def __init__(
        self,
        call_id: str,
        caller: Principal,
        run_id: str,
        tool: Tool,
        arguments: dict[str, Any],
        policy: Policy,
        sources: tuple[bytes, ...] = (),
        digest_key: bytes = b"",
        hook: Hook | None = None,
    ) -> None:
        """`sources` is the JSON that the arguments were read from."""
        self._key, self._hook = digest_key, hook
        self.call_id, self.caller, self.run_id, self._policy = call_id, caller, run_id, policy
        self.tool, self.arguments, self.meaning = tool, arguments, Meaning()
        self.refusal = screening.refuse_out_of_reach(caller, tool, policy)
        try:
            if self.refusal is None:
                self._read_arguments(sources)
        except Invalid as problem:
            self.refusal = screening.invalid_arguments(tool.name, str(problem))
        self.scope = self.meaning.scope = Scope(
            args=self.arguments,
            tool={"name": tool.name, "tier": tool.tier},
            caller={
                "sub": caller.sub,
                "on_behalf_of": caller.on_behalf_of,
                "groups": caller.groups,
            },
            call={"id": call_id, "cwd": hook and hook.cwd},
            run={"id": run_id},
            lookups=self.meaning.lookups,
            labels=self.meaning.labels,
        )

    def lookups(self) -> Iterator[tuple[str, Lookup, dict[str, Any]]]:
        """Each with its arguments. Answer it with `found` or `fail` before taking the next."""
        for name, lookup in self.tool.lookups.items():
            if self.refusal or self.meaning.failure:
                return
            try:
                yield name, lookup, {k: self.scope.value(v) for k, v in lookup.arguments.items()}
            except Failed as failure:
                problem = f"The lookup {name} cannot be made, since {failure}"
                self.fail(screening.invalid_arguments(self.tool.name, problem))

    def found(self, name: str, result: Any, redact: tuple[str, ...] = ()) -> None:
        self.meaning.lookups[name] = result
        self.meaning.secrets |= secrets_in(redact, result)

    def fail(self, failure: Envelope) -> None:
        self.meaning.failure = failure

    def finish(self, **fields: Any) -> Call:
        """`fields` are the call's own, such as its key."""
        if self.refusal is None and (self.tool.spend or self.tool.has_expressions):
            self._weigh()
        tool, hook = self.tool, self._hook
        compared, describe = self.arguments, describe_action
        if hook is not None:
            compared, describe = without_asides(tool.name, self.arguments), describe_hooked
            # In another folder, the same command is another one.
            compared |= {"": hook.cwd} if kind_of(tool.name) else {}
        twin_print = fingerprint(tool.name, compared)
        action = describe(tool, self.arguments, twin_print, self.caller.on_behalf_of)
        if self.refusal is None:
            self._compare(compared, repeatable=action.repeatable)
        if tool.redact or self.meaning.secrets:
            self._keep_secrets(fields)
        return Call(
            id=self.call_id,
            caller=self.caller,
            run_id=self.run_id,
            tool_name=tool.name,
            tool=tool,
            arguments=encode_json(self.arguments).decode(),
            hook=hook,
            fingerprint=twin_print,
            action=action,
            meaning=self.meaning,
            refusal=self.refusal,
            **fields,
        )

    @property
    def to_send(self) -> dict[str, Any]:
        return with_fills(self.arguments, self.meaning.fills)

    def _read_arguments(self, sources: tuple[bytes, ...]) -> None:
        tool = self.tool
        for source in sources if tool.has_expressions else ():
            refuse_repeated_keys(source)
        given = self.arguments if tool.local else with_own_names(tool.schema, self.arguments)
        given = without_fills(given, tool.fills) if tool.fills else given
        if not tool.schema.accepts(given):
            if tool.local or not self._policy.tier_rules(tool, "default").repair:
                tool.schema.check(given)
            given, mended = repair(tool.schema, given)
            self.meaning.repaired = tuple(mended)
        if tool.fills:
            given = without_fills(given, tool.fills)
            # Only to see that there is a place for them.
            with_fills(given, dict.fromkeys(tool.fills))
        self.arguments = given
        if tool.spend is not None:
            amounts.check_amount(tool.spend, self.arguments)
        refuse_other_spellings(tool, self.arguments)

    def _weigh(self) -> None:
        tool, meaning, scope = self.tool, self.meaning, self.scope
        if tool.spend is None:
            # So that a rule in policy can ask `has(money.amount)`.
            scope.variables["money"] = {}
        else:
            try:
                meaning.money = amounts.money_of(tool.spend, scope.variables)
                scope.variables["money"] = amounts.money_variable(meaning.money)
            except Failed as failure:
                meaning.money_problem = str(failure)
            if tool.lookups:
                meaning.amount_is_looked_up = amounts.is_looked_up(tool.spend, scope.variables)
        for name, text in tool.labels.items():
            if (label := _label(scope, text)) is not None:
                meaning.labels[name] = label
        if tool.rules:
            # Here, so that the ledger's locks are not held while they are tested.
            scope.test_all(tuple(rule.when for rule in tool.rules.values()))
        if giving := [rule for rule in tool.rules.values() if rule.tier and rule.mode == "enforce"]:
            self.tool = replace(tool, tier=(tier := _tier(tool, giving, scope)))
            # Where a lookup failed, that is the cause to give, and the tier is only a guess.
            if meaning.failure is None:
                self.refusal = screening.refuse_out_of_reach(self.caller, tool, self._policy, tier)
        meaning.counts = counts_for(self.caller.project, self.tool, meaning, self._key)
        try:
            meaning.fills = {pointer: scope.value(text) for pointer, text in tool.fills.items()}
        except Failed as failure:
            problem = f"An argument that the gateway adds cannot be worked out, since {failure}"
            self.fail(meaning.failure or screening.invalid_arguments(tool.name, problem))

    def _compare(self, arguments: dict[str, Any], *, repeatable: bool) -> None:
        tool, meaning = self.tool, self.meaning
        rules = self._policy.tier_rules(tool, "default")
        guarded = tool.writes and not (tool.idempotent or repeatable)
        has_near_twins = guarded and rules.dedupe == "strict" and rules.near_twins == "hold"
        may_be_held = tool.writes or tool.rules or tool.limits or tool.spend
        binds = rules.bind_denials and (may_be_held or rules.approval != "never")
        if binds and meaning.labels:
            meaning.subject = fingerprint(tool.name, "labels", meaning.labels, key=self._key)
            binds = False
        if has_near_twins or binds:
            deed = Deed(tool, arguments, self._key)
            meaning.likeness = deed.likeness() if has_near_twins else None
            meaning.subject = deed.subject if binds else meaning.subject

    def _keep_secrets(self, fields: dict[str, Any]) -> None:
        """Take redacted values out of all that is stored in the clear."""
        meaning, redact = self.meaning, self.tool.redact
        secrets = meaning.secrets = meaning.secrets | secrets_in(redact, self.arguments)
        meaning.sealed, fields["note"] = True, masked(fields.get("note"), secrets)
        for refusal in filter(None, (self.refusal, meaning.failure)):
            refusal.message = masked(refusal.message, secrets)
        hidden = {name: v for name, v in meaning.labels.items() if masked(v, secrets) != v}
        # A copy, since expressions go on seeing the values themselves.
        meaning.labels = meaning.labels | {n: secret_label(v, self._key) for n, v in hidden.items()}
        meaning.secret_labels = hidden


def _label(scope: Scope, text: str) -> str | None:
    try:
        value = scope.value(text)
    except Failed:
        return None
    if value is None or isinstance(value, dict | list):
        return None
    label = value if isinstance(value, str) else encode_json(value).decode()
    return label if 0 < len(label) <= MAX_LABEL and "\0" not in label else None


def _tier(tool: Tool, rules: list[Rule], scope: Scope) -> Tier:
    giving = [(rule.tier, met) for rule in rules if rule.tier and (met := scope.test(rule.when))]
    sure = riskiest([tier for tier, met in giving if met is True] or [tool.tier])
    # A condition that failed can raise the tier, and never lower it.
    return riskiest([sure, *(tier for tier, _ in giving)])
