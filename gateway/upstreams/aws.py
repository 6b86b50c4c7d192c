"""Signing a request for AWS. Only this module needs the `aws` extra, and loads it on first use."""

import asyncio
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from msgspec.structs import replace

from gateway.upstreams.deadline import NOT_READY, Deadline
from gateway.upstreams.http import HttpSender
from gateway.upstreams.http_request import HttpRequest
from gateway.upstreams.scrubbing import secrets_in
from policies.replies.reply import Fault, Reply
from tool_registry.upstreams.sigv4 import AwsSigning


async def send_signed(
    sender: HttpSender,
    request: HttpRequest,
    sigv4: AwsSigning,
    *,
    may_sign_as_itself: bool,
    **options: Any,
) -> Reply:
    if not (sigv4.access_key_id or may_sign_as_itself):
        cause = "its `sigv4` has no keys, and TIERGATE_AWS_OWN_IDENTITY is off"
        return Reply(fault=Fault.NO_CREDENTIALS, cause=cause)
    if request.idempotency_header:
        request = replace(
            request, headers=request.headers | {request.idempotency_header: options["key"]}
        )
    # In a thread, since botocore may go and fetch its credentials.
    deadline, signing = (
        Deadline(options["timeout_seconds"]),
        asyncio.to_thread(_signed, request, sigv4),
    )
    if not await deadline.waited_for(signed := asyncio.create_task(signing)):
        return NOT_READY
    if isinstance(ready := signed.result(), Reply):
        return ready
    options["timeout_seconds"] = deadline.seconds_to_send()
    return await sender.send(ready, **options) if options["timeout_seconds"] else NOT_READY


def _signed(request: HttpRequest, sigv4: AwsSigning) -> HttpRequest | Reply:
    try:
        from botocore import auth, awsrequest, credentials, exceptions
    except ImportError:
        return Reply(fault=Fault.NO_CREDENTIALS, cause="this gateway lacks the `aws` extra")
    keys = None
    if sigv4.access_key_id:
        keys = credentials.Credentials(
            sigv4.access_key_id, sigv4.secret_access_key, sigv4.session_token
        )
    with suppress(exceptions.BotoCoreError, exceptions.ClientError):
        keys = keys or ((own := _own_session().get_credentials()) and own.get_frozen_credentials())
    if keys is None:
        return Reply(
            fault=Fault.NO_CREDENTIALS, cause="the gateway found no AWS credentials of its own"
        )
    url, _, query = request.url.partition("?")
    pairs = parse_qsl(query, keep_blank_values=True)
    aws = awsrequest.AWSRequest(request.method, url, request.headers, request.body or b"", pairs)
    signer = auth.S3SigV4Auth if sigv4.service == "s3" else auth.SigV4Auth
    signer(keys, sigv4.service, sigv4.region).add_auth(aws)
    # AWS quotes the whole request back when it finds fault with a signature.
    secrets = (*secrets_in((("token", keys.token or ""),)), *request.secrets)
    return replace(request, headers=dict(aws.headers.items()), secrets=secrets)


@cache
def _own_session() -> Any:
    from botocore.session import get_session

    return get_session()
