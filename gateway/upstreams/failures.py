"""Why a request got no answer, and whether it left.

In our own words, because the text of an exception can hold a URL, a password or the reply's bytes.
"""

import re
import ssl
from collections.abc import Iterator

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError
from msgspec import Struct

from policies.replies.reply import Fault

PROXY_WANTS_A_PASSWORD = "the proxy refused the gateway's name or password"
_CAUSES = (
    (aiohttp.ClientProxyConnectionError, "the gateway's proxy cannot be reached"),
    (aiohttp.ClientConnectorDNSError, "its host name did not resolve"),
    (aiohttp.ClientSSLError, "the TLS handshake failed"),
    (aiohttp.ClientConnectorError, "the connection was refused or could not be made"),
    (TimeoutError, "connecting timed out"),
    ((aiohttp.ClientResponseError, HttpProcessingError), "its answer was not valid HTTP"),
    (aiohttp.ClientPayloadError, "its answer was incomplete or corrupt"),
    (Exception, "the connection was lost"),
)
# A server ends a handshake with one of these. Under TLS 1.3 that comes after the request is
# written, which it has then not read.
_REFUSES_OURS = re.compile(r"ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA|HANDSHAKE_FAILURE)")


class Handler(ResponseHandler):
    """Keeps why its connection was lost. aiohttp forgets that if it then fails to write."""

    lost_with: BaseException | None = None

    def connection_lost(self, exc: BaseException | None) -> None:
        self.lost_with = exc
        super().connection_lost(exc)


class Attempt(Struct):
    """How far a request got. Its pool fills it in."""

    host: str
    # By `time.monotonic`. After this, none of it may be written.
    deadline: float
    by_proxy: bool = False
    refusal: str | None = None
    dialled: bool = False
    # Once it has a connection.
    handler: Handler | None = None


def describe(
    error: Exception, attempt: Attempt, timeout_seconds: float, *, answered: bool
) -> tuple[Fault, str]:
    # Not by its truth: a handler is a queue, and an empty one is false.
    handler = attempt.handler
    if handler is not None and isinstance(error, TimeoutError):
        return Fault.TIMED_OUT, f"the limit of {timeout_seconds:g} s passed"
    if attempt.refusal and not attempt.dialled:
        return Fault.HOST_DENIED, attempt.refusal
    lost_with = None if handler is None else handler.lost_with
    if not answered and (barrier := barrier_in(error) or (lost_with and barrier_in(lost_with))):
        return Fault.BARRED, barrier
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Fault.NEVER_LEFT, f"the proxy could not reach it, and answered {error.status}"
    cause = next(text for kind, text in _CAUSES if isinstance(error, kind))
    if attempt.by_proxy and isinstance(error, aiohttp.ClientConnectorDNSError):
        cause = "the host name of the gateway's proxy did not resolve"
    return Fault.NEVER_LEFT if handler is None else Fault.BROKEN, cause


def barrier_in(error: BaseException) -> str | None:
    """What stands in the way, if waiting will not move it."""
    if (
        isinstance(error, aiohttp.ClientHttpProxyError)
        and error.status < 500
        and error.status not in (408, 429)
    ):
        if error.status in (401, 407):
            return PROXY_WANTS_A_PASSWORD
        return f"the proxy refused a tunnel to it, and answered {error.status}"
    for cause in _chain(error):
        if isinstance(cause, ssl.SSLCertVerificationError) and (
            why := getattr(cause, "verify_message", "")
        ):
            return f"its TLS certificate is not trusted ({why.rstrip('.')})"
        if isinstance(cause, ssl.SSLError) and (found := _REFUSES_OURS.search(str(cause))):
            alert = found[1].lower().replace("_", " ")
            return f"it wants a client certificate that it trusts (TLS alert: {alert})"
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
