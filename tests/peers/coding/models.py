"""For each coding agent: how to start it against a scripted model, and that model's side."""

import json

PROMPT = "Do the scripted steps."


class Claude:
    name, program = "claude-code", "claude"

    def __init__(self, model_url):
        self.arguments = ["-p", PROMPT]
        self.variables = {
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        permissions = {"defaultMode": "default", "allow": ["Bash", "Edit", "Read"]}
        self.files = {".claude/settings.json": json.dumps({"permissions": permissions})}

    def shell(self, command):
        return "Bash", {"command": command}

    def edit(self, path, old, new):
        return "Edit", {"file_path": path, "old_string": old, "new_string": new}

    def turns(self, request):
        """Each with whether the model wrote it."""
        return [(turn["role"] == "assistant", turn) for turn in request["messages"]]

    def answer(self, call, number):
        start, part = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if call:
            start = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
            part = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        tokens = {"input_tokens": 1, "output_tokens": 1}
        head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
        yield {"type": "message_start", "message": {**head, "content": [], "usage": tokens}}
        yield {"type": "content_block_start", "index": 0, "content_block": start}
        yield {"type": "content_block_delta", "index": 0, "delta": part}
        yield {"type": "content_block_stop", "index": 0}
        why = "tool_use" if call else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": why}, "usage": tokens}
        yield {"type": "message_stop"}


class Codex:
    name = program = "codex"

    def __init__(self, model_url):
        # The flag stands in for a person who trusts the hooks in /hooks.
        self.arguments = ["exec", "--dangerously-bypass-hook-trust", "--skip-git-repo-check"]
        self.arguments += ["--sandbox", "workspace-write", PROMPT]
        self.variables = {"SCRIPTED_KEY": "dummy"}
        self.files = {
            ".codex/config.toml": f"""
                model = "scripted"
                model_provider = "scripted"
                [model_providers.scripted]
                name = "scripted"
                base_url = "{model_url}/v1"
                env_key = "SCRIPTED_KEY"
            """
        }

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return self.shell(f"apply_patch <<'END'\n{patch}\nEND")

    def turns(self, request):
        return [(item.get("type") == "function_call", item) for item in request["input"]]

    def answer(self, call, number):
        words = [{"type": "output_text", "text": "Done."}]
        item = {"type": "message", "role": "assistant", "content": words}
        if call:
            asked = {"name": call[0], "arguments": json.dumps(call[1])}
            item = {"type": "function_call", "call_id": f"call_{number}", **asked}
        yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
        yield {"type": "response.output_item.done", "item": item}
        yield {"type": "response.completed", "response": {"id": f"resp_{number}"}}


class Gemini:
    name, program = "gemini-cli", "gemini"

    def __init__(self, model_url):
        self.arguments = ["-m", "gemini-2.5-pro", "-p", PROMPT]
        self.variables = {
            "GOOGLE_GEMINI_BASE_URL": model_url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            # Or its own check, and not the gateway's, would end the stuck command.
            "model": {"disableLoopDetection": True},
        }
        self.files = {
            ".gemini/settings.json": json.dumps(settings),
            ".gemini/policies/tools.toml": """
                [[rule]]
                toolName = ["run_shell_command", "replace"]
                decision = "allow"
                priority = 100
                allowRedirection = true
            """,
        }

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Raise it"}
        return "replace", {"file_path": path, **change}

    def turns(self, request):
        return [(turn["role"] == "model", turn) for turn in request["contents"]]

    def answer(self, call, _number):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
        said = {"role": "model", "parts": [part]}
        yield {"candidates": [{"content": said, "finishReason": "STOP"}]}
