"""A stdio MCP server that takes one call at a time, in the folder that it is started in.

`stall` returns once the file `wake` exists. `pay` adds a line to the file `paid`, and
`pay_later` does so in a thread after `wake`, whether or not it is cancelled.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path


def stall():
    Path("stalled").touch()
    while not Path("wake").exists():
        time.sleep(0.02)


def pay():
    with Path("paid").open("a") as paid:
        print("paid", file=paid)


for message in map(json.loads, sys.stdin):
    result = {}
    if message["method"] == "initialize":
        result = {"protocolVersion": "2025-06-18"}
    elif message["method"] == "tools/call":
        if (name := message["params"]["name"]) == "pay_later":
            threading.Thread(target=lambda: (stall(), pay())).start()
            continue
        {"stall": stall, "pay": pay, "pid": os.getpid}[name]()
        result = {"content": [{"type": "text", "text": str(os.getpid())}]}
    elif message["method"] == "notifications/cancelled":
        error = {"code": 0, "message": "Request cancelled"}
        print(json.dumps({"id": message["params"]["requestId"], "error": error}), flush=True)
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
