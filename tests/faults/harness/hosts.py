"""Running a tool in the agent's own host: as a `local` call, or under a coding agent's hooks."""

import asyncio
import json

import aiohttp

from tests.faults.harness.records import Told
from tests.faults.harness.spelling import arguments_of

_REPORTS, _NEVER_REPORTED = 4, 0.02


class Host:
    def __init__(self, cluster, token, request, random):
        self._cluster, self._token, self._request, self._random = cluster, token, request, random

    async def run_local(self, call_id):
        """The body of the gateway's answer to its report, if there was one."""
        report = json.dumps(await self._run()).encode()
        for tries in range(_REPORTS * (self._random.random() > _NEVER_REPORTED)):
            code, body = await self._post(f"/v1/calls/{call_id}/result", report)
            if code is not None and b'"executed"' in body:
                return body
            await asyncio.sleep(0.3 * tries)
        return None

    async def run_hooked(self, replica, patience):
        """A hook's answer says nothing of what has happened."""
        code, body = await self._event("PreToolUse", {}, replica, patience)
        if code is None or json.loads(body):
            return code and Told("denied by a hook", "unknown", retryable=b"again" in body)
        ended = await self._run()
        if self._random.random() > _NEVER_REPORTED:
            if "error" in ended:
                await self._event("PostToolUseFailure", {"error": ended["error"]})
            else:
                await self._event("PostToolUse", {"tool_response": ended["result"]})
        return Told("proceed", "unknown")

    async def _event(self, name, fields, replica=None, patience=None):
        request = self._request
        use = {"tool_name": request.write.tool, "tool_use_id": "use_{}_{}".format(*request.origin)}
        event = json.dumps({"hook_event_name": name, "session_id": request.run, **use, **fields})
        body = f'{event[:-1]},"cwd":"/","tool_input":{arguments_of(request)}}}'.encode()
        return await self._post("/v1/hooks/claude-code", body, replica, patience)

    async def _post(self, path, body, replica=None, patience=None):
        replica, headers = replica or self._cluster.shuffled(self._random)[0], {"Prefer": "wait=0"}
        return await self._cluster.ask(
            replica, "POST", path, self._token, body, headers, patience=patience
        )

    async def _run(self):
        url = f"{self._cluster.upstream_url}/{self._request.write.tool}"
        try:
            async with self._cluster.session.post(url, data=arguments_of(self._request)) as reply:
                if reply.status == 200:
                    return {"result": await reply.json()}
        except aiohttp.ClientError:
            return {"error": "Cut off."}
        return {"error": "Failed."} | ({"executed": False} if reply.status < 500 else {})
