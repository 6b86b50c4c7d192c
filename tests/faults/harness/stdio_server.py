"""An MCP server on standard input, which has the recording upstream do its work."""

import json
import os
import sys
import threading
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

OFFER = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
hung_until, writing, gateway = 0, threading.Lock(), os.getppid()


def answer(message, result):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)


def call(message, line):
    global hung_until
    try:
        with build_opener(ProxyHandler({})).open(sys.argv[1], line) as response:
            hung_until = max(hung_until, time.time() + float(response.headers.get("Hang", 0)))
            answer(message, {"content": [], "structuredContent": json.load(response)})
    except HTTPError:
        answer(message, {"content": [{"type": "text", "text": "Failed."}], "isError": True})
    except OSError:
        os._exit(1)


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        # While it hangs, requests wait where nobody who checks can see them.
        time.sleep(max(hung_until - time.time(), 0))
        if os.getppid() != gateway:
            break
        if (message := json.loads(line)).get("method") == "tools/call":
            threading.Thread(target=call, args=(message, line), daemon=True).start()
        elif "id" in message:
            answer(message, OFFER if message["method"] == "initialize" else {})
