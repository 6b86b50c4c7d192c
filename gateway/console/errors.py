"""The console's page for whatever goes wrong."""

from typing import Any

from litestar import Response
from litestar.exceptions import HTTPException

from gateway.api.requests import AnyRequest
from gateway.api.responses import error_response
from gateway.console import browser
from gateway.console.pages import path, render
from gateway.console.sign_in import sign_in_form
from policies.values.errors import Unauthenticated

_NO_PAGE = "The console has no page at this address. Check that the link is whole"


def error_page(request: AnyRequest, error: Exception) -> Response[Any]:
    written = request.state.get("form", {}).get("reason")
    if isinstance(error, Unauthenticated) and written:
        ended = Unauthenticated("Your session has ended, so nothing was done")
        return sign_in_form(request, browser.address(request), ended, written)
    if isinstance(error, Unauthenticated):
        return browser.redirect(path("sign-in", next=browser.address(request)))
    problem = error_response(request, error).content
    # The framework's words are for programmers.
    detail = _NO_PAGE if isinstance(error, HTTPException) and problem.status < 500 else None
    return render(
        request,
        "error.html",
        problem.status,
        title=problem.title,
        detail=detail or problem.detail,
        written=written,
        from_a_form=request.method == "POST",
    )
