"""A stdio MCP server that takes one call at a time, in the folder that it is started in.

`stall` returns once the file `wake` exists. `pay` adds a line to the file `paid`.
"""

import json
import os
import sys
import time
from pathlib import Path

for message in map(json.loads, sys.stdin):
    result = {}
    if message["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18"}
    elif message["method"] == "tools/call":
        if message["params"]["name"] == "stall":
            Path("stalled").touch()
            while not Path("wake").exists():
                time.sleep(0.02)
        elif message["params"]["name"] == "pay":
            with Path("paid").open("a") as paid:
                print("paid", file=paid)
        result = {"content": [{"type": "text", "text": str(os.getpid())}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
