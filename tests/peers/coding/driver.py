"""A fresh copy of a coding agent, with a home of its own and no network but two ports."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from functools import partial

from aiohttp import web

from tests.peers.coding import isolate
from tests.peers.programs import NODE, PEERS

MODEL_PORT, GATEWAY_PORT = 4001, 4002
ISOLATED = ["unshare", "--map-root-user", "--net"]


class Driver:
    def __init__(self, kind, folder, gateway_port):
        self.agent = kind(f"http://127.0.0.1:{MODEL_PORT}")
        self.home, self.project = folder / "home", folder / "project"
        self._folder, self._gateway_port = folder, gateway_port
        self.project.mkdir()
        for name, text in self.agent.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)

    async def drive(self, *steps):
        """What the model heard after each step that it heard of.

        A step is a command, a tool call, or an async function that gives a command.
        """
        self._steps, self._heard = steps, {}
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/{path:.*}", self._answer)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.UnixSite(runner, str(self._folder / "model")).start()
        outside = partial(asyncio.open_connection, "127.0.0.1", self._gateway_port)
        relay = await asyncio.start_unix_server(
            partial(isolate.relay, outside), self._folder / "gateway"
        )
        try:
            await self._run_program()
        finally:
            relay.close()
            await runner.cleanup()
        return list(self._heard.values())

    async def _run_program(self):
        doors = (f"{MODEL_PORT}={self._folder}/model", f"{GATEWAY_PORT}={self._folder}/gateway")
        program = PEERS / "node_modules/.bin" / self.agent.program
        own = {"HOME": str(self.home), "PATH": f"{NODE.parent}:/usr/bin:/bin"}
        process = await asyncio.create_subprocess_exec(
            *(*ISOLATED, sys.executable, isolate.__file__, *doors, "--"),
            *(program, *self.agent.arguments),
            cwd=self.project,
            env={**own, "TMPDIR": str(self._folder), **self.agent.variables},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            printed, _ = await asyncio.wait_for(process.communicate(), 600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == 0, printed.decode()[-3000:]

    async def _answer(self, request):
        asked, step, done = await request.json(), None, 0
        # A request with no tools is a side one, as for a title.
        if asked.get("tools"):
            turns = self.agent.turns(asked)
            own = [place for place, (by_model, _) in enumerate(turns) if by_model]
            if done := len(own):
                self._heard[done] = json.dumps([turn for _, turn in turns[own[-1] + 1 :]])
            step = self._steps[done] if done < len(self._steps) else None
        step = await step() if callable(step) else step
        call = self.agent.shell(step) if isinstance(step, str) else step
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in self.agent.answer(call, done + 1)
        )
        return web.Response(text=stream, content_type="text/event-stream")
