"""The test plays the model, over standard input and output, a line of JSON at a time.

It sends a task. At each turn it is shown the last tool output in the model's input, and answers
with a call, or with null to end the task.
"""

import asyncio
import itertools
import json
import sys

_ids = (f"call_{n}" for n in itertools.count())


def next_call(shown):
    """(id, tool, arguments), or None."""
    print(json.dumps(shown), flush=True)
    call = json.loads(sys.stdin.readline())
    return call and (next(_ids), *call)


def text_of(output):
    return output if isinstance(output, str) else "\n".join(part["text"] for part in output)


def serve(run_task):
    async def main():
        while line := sys.stdin.readline():
            await run_task(**json.loads(line))

    asyncio.run(main())
