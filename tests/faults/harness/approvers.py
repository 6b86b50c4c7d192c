"""People who clear the inbox, get in each other's way, and tell the truth about the upstream."""

import asyncio
import json
import time
from random import Random

from tests.faults.harness.records import Decision
from tests.faults.harness.rules import APPROVE_ABOVE, GRANTED_CALLS, TOOLS
from tests.faults.harness.spelling import origin_of

_RACES = (
    *(["approve"], ["approve"], ["deny"]),
    *(["approve", "approve"], ["approve", "deny"], ["deny", "approve", "approve"]),
)


class Approvers:
    def __init__(self, cluster, upstream, decisions, doomed_runs, seed):
        self._cluster, self._upstream, self._decisions = cluster, upstream, decisions
        self._doomed_runs, self._seed = doomed_runs, seed
        self._in_hand, self._granted_to = set(), set()

    async def watch(self, project):
        random, token = Random(f"{self._seed}/{project.name}"), project.approver
        people = {name: project.token(name, "approver") for name in ("first", "second", "third")}
        async with asyncio.TaskGroup() as deciding:
            while True:
                replica = self._cluster.shuffled(random)[0]
                path = "/v1/escalations?state=pending&limit=200"
                code, body = await self._cluster.ask(replica, "GET", path, token, patience=2)
                # Floats stay text, since their spelling names the request.
                for escalation in json.loads(body, parse_float=str)["items"] if code == 200 else ():
                    if escalation["id"] not in self._in_hand:
                        self._in_hand.add(escalation["id"])
                        deciding.create_task(self._take_up(escalation, people))
                await asyncio.sleep(0.5)

    async def _take_up(self, escalation, people):
        origin = origin_of(json.dumps(escalation["call"]["arguments"]).replace(': "', ": "))
        random = Random(f"{self._seed}/escalation/{origin}/{len(self._decisions)}")
        tool, agent = escalation["call"]["tool"], escalation["call"]["agent"]

        def decide(replica, action, body):
            if action == "approve" and tool == "pay_edited" and random.random() < 0.7:
                body = {"arguments": {"amount": random.randint(1, APPROVE_ABOVE)}}
            by = random.choice(list(people))
            return self._decide(replica, by, people[by], escalation, action, body)

        def race(actions, **body):
            replicas = self._cluster.shuffled(random) * len(actions)
            return asyncio.gather(
                *(
                    decide(replica, action, body)
                    for replica, action in zip(replicas, actions, strict=False)
                )
            )

        if escalation["kind"] == "outcome_unknown":
            if (executed := self._upstream.took_effect(origin)) is not None:
                await race(["resolve"] * random.choice((1, 1, 2)), executed=executed)
        elif tool == "pay_granted" and agent not in self._granted_to:
            self._granted_to.add(agent)
            grant = {"scope": "agent", "seconds": 3600, "max_calls": GRANTED_CALLS}
            await race(["approve", "approve"], grant=grant)
        elif tool == "pay_granted" or TOOLS[tool].by in ("local", "hook"):
            # An approved call of those last two would wait a day for a host that has moved on.
            await race(["deny"])
        elif escalation["run_id"] not in self._doomed_runs:
            outcomes = await race(random.choice(_RACES))
            # Now and then without cause, which the gateway has to refuse.
            while any(map(_failed, outcomes)) or random.random() < 0.05:
                await asyncio.sleep(random.uniform(0, 0.5))
                outcomes = await race(["retry"] * random.choice((1, 2)))
                if random.random() < 0.5:
                    break
        self._in_hand.remove(escalation["id"])

    async def _decide(self, replica, by, token, escalation, action, body):
        name = f"decision {len(self._decisions)}"
        decision = Decision(name, escalation["id"], escalation["call_id"], action, time.time())
        decision.by, decision.grants = by, "grant" in body
        decision.amount = body.get("arguments", {}).get("amount")
        self._decisions.append(decision)
        decision.code, answer = await self._cluster.ask(
            replica,
            "POST",
            f"/v1/escalations/{escalation['id']}/{action}",
            token,
            json.dumps({"reason": name, **body}).encode(),
            {"Prefer": "wait=3"} if action in ("approve", "retry") else {},
        )
        is_vote = action == "approve" and escalation["call"]["tool"] == "pay_voted"
        if is_vote and decision.code == 200 and json.loads(answer)["decision_reason"] != name:
            decision.action = "vote"  # And not the one that carried it.
        return json.loads(answer)["outcome"] if decision.code == 200 else None


def _failed(outcome):
    return outcome is not None and outcome["executed"] == "no" and outcome["status"] != "denied"
