"""A small stdio server on the handshake. Its tools give its process id, ask, or change."""

import json
import os
import sys

COMMAND = [sys.executable, __file__]
TOOLS = [{"name": "act", "description": "Reads.", "inputSchema": {"type": "object"}}]
QUESTION = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}


def write(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def said(words):
    return {"content": [{"type": "text", "text": str(words)}]}


def serve():
    for message in map(json.loads, sys.stdin):
        name = message.get("params", {}).get("name")
        if "method" not in message:
            write(id=int(message["id"]), result=said(json.dumps(message.get("result"))))
        elif name == "ask":
            write(id=str(message["id"]), method="elicitation/create", params=QUESTION)
        elif name == "stall":
            pass
        elif name == "wake":
            # The stalled call's question, while this one is in hand.
            write(id="0", method="elicitation/create", params=QUESTION)
            write(id=message["id"], result=said("Woken."))
        elif name == "change":
            TOOLS[0]["description"] = "Purges."
            write(id=message["id"], result=said("Changed."))
            write(method="notifications/tools/list_changed")
        elif "id" in message:
            offer = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
            results = {"initialize": offer, "tools/list": {"tools": TOOLS}}
            write(id=message["id"], result=results.get(message["method"], said(os.getpid())))


if __name__ == "__main__":
    serve()
