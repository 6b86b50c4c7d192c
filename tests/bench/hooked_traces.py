"""Labelled coding runs, as hook calls: `python -m tests.bench.hooked_traces FILE...`.

Each run whose tools are a shell or Claude Code's own is written anew with the tiers that hooks
ship and the `coding` profile, and is then scored as `loop_scores` does.
"""

import gzip
import sys
import tempfile

from policies.config.coding_tools import CodingTools, is_a_coding_agents
from policies.config.policy import CODING, DEFAULT_POLICY
from policies.values.json_values import decode_stored, encode_json
from tests.bench import loop_scores

_TOOLS = CodingTools(DEFAULT_POLICY)


def as_hook_call(call):
    tool = _TOOLS.find("Bash" if call["tool"] == "bash" else call["tool"], call["arguments"])
    details = {"effect": tool.effect, "repeatable": tool.repeatable, "policy": tool.overrides}
    details |= {"polling": tool.polling, "hook": {"program": "claude-code"}}
    return call | {"tool": tool.name, "tier": tool.tier, "tiergate": details}


def main(*corpora):
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as hooked:
        for corpus in corpora:
            with gzip.open(corpus) as lines:
                runs = list(map(decode_stored, lines))
            for run in runs:
                names = {call["tool"] for call in run["calls"]}
                if names and all(name == "bash" or is_a_coding_agents(name) for name in names):
                    calls = list(map(as_hook_call, run["calls"]))
                    run |= {"calls": calls, "tiergate": {"profile": CODING, "folder": ""}}
                    hooked.write(encode_json(run) + b"\n")
        hooked.flush()
        loop_scores.main(hooked.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
