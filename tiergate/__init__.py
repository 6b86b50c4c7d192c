"""The client for hosts. Only the names below are public."""

from tiergate._clients import AsyncClient, Client
from tiergate._envelope import Envelope
from tiergate._errors import GatewayError, NotExecuted
from tiergate._runs import AsyncRun, Run
from tiergate._tools import LocalTool, manifest, tool

__all__ = [
    "AsyncClient",
    "AsyncRun",
    "Client",
    "Envelope",
    "GatewayError",
    "LocalTool",
    "NotExecuted",
    "Run",
    "manifest",
    "tool",
]
