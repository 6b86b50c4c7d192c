"""One project on a running gateway, used over HTTP as its people and agents would."""

import itertools
import json
import secrets
from decimal import Decimal

from gateway.auth.tokens import Tokens
from policies.access.principals import Principal, Role
from policies.config.tiers import Tier
from policies.values.json_values import encode_json
from tests.support.gateway import SECRET_KEY, eventually

TOKENS = Tokens([SECRET_KEY])
SPEND = {"amount": "/amount", "approve_above": 100}


class Answer(dict):
    """A JSON body, with `.code`, `.headers` and `.text`."""


class Project:
    """Requests go to each replica in turn, unless `via` names one."""

    def __init__(self, session, replicas, upstream, name=None):
        self.name = name or f"p{secrets.token_hex(6)}"
        self.upstream = upstream
        self._session, self._replicas = session, itertools.cycle(replicas)
        self.agent = self.token("agent-1", "agent", tiers=list(Tier))
        self.host = self.token("host-1", "host", tiers=list(Tier))
        self.approver = self.token("approver-1", "approver")
        self.admin = self.token("admin-1", "admin")

    def token(self, sub, *roles, tiers=None, tools=None, ttl=3600, **claims):
        principal = Principal(
            sub=sub,
            roles=frozenset(map(Role, roles)),
            project=self.name,
            tiers=None if tiers is None else frozenset(map(Tier, tiers)),
            tools=None if tools is None else tuple(tools),
            **claims,
        )
        return TOKENS.issue(principal, ttl)

    async def request(self, method, path, token, body=None, *, headers=None, via=None):
        """`body` is sent as it is if it is bytes, and as JSON otherwise."""
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        data = body if body is None or isinstance(body, bytes) else encode_json(body)
        url = (via or next(self._replicas)).url + path
        async with self._session.request(method, url, data=data, headers=headers) as response:
            text = await response.text()
        is_json = text and "json" in response.content_type
        answer = Answer(json.loads(text, parse_float=Decimal) if is_json else {})
        answer.code, answer.headers, answer.text = response.status, response.headers, text
        return answer

    async def get(self, path, token=None, **options):
        return await self.request("GET", path, token or self.admin, **options)

    async def post(self, path, token, body=None, **options):
        return await self.request("POST", path, token, body, **options)

    async def tool(self, name, tier, *, upstream=None, **fields):
        """Register a tool at `/{name}` on the scripted upstream."""
        upstream = upstream or {}
        if upstream.get("kind", "http") == "http":
            upstream = {"url": f"{self.upstream.url}/{name}", **upstream}
        definition = {"tier": tier, "upstream": upstream, **fields}
        answer = await self.request("PUT", f"/v1/tools/{name}", self.admin, definition)
        assert answer.code in (200, 201), answer
        return answer

    async def apply(self, **manifest):
        answer = await self.post("/v1/manifests", self.admin, manifest)
        assert answer.code == 200, answer
        return answer

    async def policy(self, **patch):
        answer = await self.request("PATCH", "/v1/policy", self.admin, patch)
        assert answer.code == 200, answer
        return answer

    async def call(self, tool, arguments=None, *, run="run-1", key=None, wait=None, **options):
        """`run=None` is the implicit run. `token` and `via` choose the agent and the replica."""
        headers = {} if key is None else {"Idempotency-Key": key}
        headers |= {"Prefer": f"wait={wait}"} if wait else {}
        token, body = (
            options.pop("token", self.agent),
            {"arguments": arguments or {}, "run_id": run},
        )
        return await self.post(f"/v1/tools/{tool}/calls", token, body, headers=headers, **options)

    async def open_run(self, run="run-1", **settings):
        """Opened by a host, for `agent-1` to join."""
        settings = {"agents": ["agent-1"], **settings}
        answer = await self.request("PUT", f"/v1/runs/{run}", self.host, settings)
        assert answer.code in (200, 201), answer
        return answer

    async def decide(self, held, action, *, token=None, via=None, wait=20, **body):
        """Decide the escalation that the envelope `held` names, and wait for the outcome."""
        path = f"/v1/escalations/{held['escalation_id']}/{action}"
        headers = {"Prefer": f"wait={wait}"}
        return await self.post(path, token or self.approver, body, headers=headers, via=via)

    async def escalations(self, state="pending", **options):
        return (await self.get(f"/v1/escalations?state={state}", self.approver, **options))["items"]

    async def becomes(self, call_id, status, **options):
        """Wait until that call has this status, and give its envelope."""

        async def probe():
            envelope = await self.get(f"/v1/calls/{call_id}", **options)
            return envelope if envelope.get("status") == status else None

        return await eventually(probe, 60)
