"""A coding agent's session, as the events that its hooks would post."""

import itertools
import secrets

FOLDER = "/home/user/project"


def reason_of(answer):
    """Why a call was denied, or None if it was not."""
    specific = answer.get("hookSpecificOutput", {})
    if specific.get("permissionDecision") == "deny":
        return specific["permissionDecisionReason"]
    return answer["reason"] if answer.get("decision") == "block" else None


def warning_of(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext")


class Claude:
    name, shell_tool, edit_tool = "claude-code", "Bash", "Edit"
    prompt_event, before_event, after_event = "UserPromptSubmit", "PreToolUse", "PostToolUse"

    def __init__(self, project, token=None, session=None):
        self.project, self.token = project, token or project.agent
        self.session, self._numbers = session or secrets.token_hex(8), itertools.count(1)

    async def post(self, event, *, wait=0, query="", via=None, **fields):
        body = {"hook_event_name": event, "session_id": self.session, "cwd": FOLDER, **fields}
        path, headers = f"/v1/hooks/{self.name}{query}", {"Prefer": f"wait={wait}"}
        answer = await self.project.post(path, self.token, body, headers=headers, via=via)
        assert answer.code == 200, answer
        return answer

    async def prompt(self, words="Go on.", **fields):
        return await self.post(self.prompt_event, prompt=words, **fields)

    def use(self, tool, arguments):
        use_id = f"use_{next(self._numbers)}"
        return {"tool_name": tool, "tool_input": arguments, "tool_use_id": use_id}

    def command(self, command):
        """With a description that the model words anew each time."""
        return self.use(self.shell_tool, {"command": command, "description": secrets.token_hex(4)})

    async def before(self, use, **fields):
        return await self.post(self.before_event, **use, **fields)

    async def after(self, use, response, **fields):
        return await self.post(self.after_event, **use, tool_response=response, **fields)

    async def printed(self, use, output, *, failed=False, **fields):
        if failed:
            return await self.post(
                "PostToolUseFailure", **use, error=f"Exit code 1\n{output}", **fields
            )
        return await self.after(
            use, {"stdout": output, "stderr": "", "interrupted": False}, **fields
        )

    async def run(self, command, output="", *, failed=False, **fields):
        """`ok`, `warned` or `denied`. The answer behind it is kept as `last`."""
        use = self.command(command)
        self.last = await self.before(use, **fields)
        if reason_of(self.last):
            return "denied"
        assert self.last == {}
        self.last = await self.printed(use, output, failed=failed, **fields)
        return "warned" if warning_of(self.last) else "ok"

    def editing(self, old, new):
        change = {"file_path": f"{FOLDER}/app.py", "old_string": old, "new_string": new}
        return self.use(self.edit_tool, change)

    def edited(self, old, new):
        patch = [{"lines": [f"-{old}", f"+{new}"]}]
        return {"filePath": "app.py", "originalFile": "WHOLE FILE", "structuredPatch": patch}

    async def edit(self, old, new):
        use = self.editing(old, new)
        return [await self.before(use), await self.after(use, self.edited(old, new))]

    async def the_run(self):
        return await self.project.get(f"/v1/runs/{self.session}")

    async def calls(self):
        return (await self.project.get(f"/v1/runs/{self.session}/calls?limit=1000"))["items"]


class Codex(Claude):
    name, edit_tool = "codex", "apply_patch"

    def command(self, command):
        return self.use("Bash", {"command": command})

    async def printed(self, use, output, *, failed=False, **fields):
        return await self.after(use, output, **fields)

    def editing(self, old, new):
        patch = f"*** Begin Patch\n*** Update File: app.py\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return self.use("apply_patch", {"command": patch})

    def edited(self, old, new):
        took = f"Wall time: 0.{secrets.randbelow(10)} seconds"
        return f"Exit code: 0\n{took}\nOutput:\nSuccess. Updated the following files:\nM app.py\n"


class Gemini(Claude):
    name, shell_tool, edit_tool = "gemini-cli", "run_shell_command", "replace"
    prompt_event, before_event, after_event = "BeforeAgent", "BeforeTool", "AfterTool"

    def use(self, tool, arguments):
        return {"tool_name": tool, "tool_input": arguments}

    async def printed(self, use, output, *, failed=False, **fields):
        lines = [f"Output: {output or '(empty)'}", *(["Exit Code: 1"] if failed else [])]
        lines += [f"Process Group PGID: {secrets.randbelow(30000)}"]
        content = "\n".join(["<untrusted_context>", *lines, "</untrusted_context>"])
        return await self.after(use, {"llmContent": content, "returnDisplay": output}, **fields)

    def edited(self, old, new):
        said = "Successfully modified file: app.py (1 replacements). Here is the updated code:"
        return {"llmContent": f"{said}\nWHOLE FILE", "returnDisplay": {"newContent": "WHOLE FILE"}}


AGENTS = (Claude, Codex, Gemini)
