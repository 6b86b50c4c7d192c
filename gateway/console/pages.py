"""Rendering pages, and telling a person what came of a form."""

from collections.abc import Awaitable
from hashlib import sha256
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from litestar import MediaType, Response
from markupsafe import Markup

from gateway.api.requests import AnyRequest, checked_filters
from gateway.console import browser
from gateway.console.assets import asset
from gateway.console.parts import code, formats, text
from gateway.console.parts.differences import differences
from gateway.console.parts.forms import in_plain_words
from gateway.console.sessions import csrf_token
from gateway.ledger.reads.inbox import database_time
from gateway.ledger.reads.waiting import MANY, count_waiting
from gateway.operations.visit import Visit
from policies.config.spend import threshold_text
from policies.state.escalations import votes_lacking
from policies.values.errors import Conflict, Invalid
from policies.values.json_values import encode_json
from policies.values.money import cost_text

_NOTICE = browser.Cookie("notice")
# The page's script sends the version that it shows, to ask whether there is a newer one.
_SHOWN = "tiergate-shown"


def path(*segments: str, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    address = "/".join((browser.HOME, *(quote(segment, safe="") for segment in segments)))
    return f"{address}?{given}" if given else address


def _finalize(shown: Any) -> Any:
    """Whatever a template prints has its invisible characters named, without having to ask."""
    return text.reveal(shown) if isinstance(shown, str) and not isinstance(shown, Markup) else shown


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("gateway.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"path": path, "asset": asset, "differences": differences}
_templates.globals |= {"votes_lacking": votes_lacking, "many": MANY}
_templates.filters |= {"usd": cost_text, "threshold": threshold_text}
_templates.filters |= {
    function.__name__: function
    for function in (
        *(text.marked, text.fields, text.value, text.hides_something, text.as_json),
        *(text.prose, text.naming_calls, text.for_editing, formats.span),
        *(code.as_code, code.in_a_line),
        *(formats.number, formats.duration, formats.relative, formats.utc),
        *(formats.words, formats.plural, formats.money, formats.in_purse),
    )
}


def render(request: AnyRequest, template: str, status: int = 200, **context: Any) -> Response[str]:
    visit: Visit | None = request.state.get("visit")
    frame: dict[str, Any] = {
        "me": visit and visit.caller,
        "shadow": visit and visit.catalog.policy.shadow,
        "slack": visit and bool(visit.services.settings.slack_bot_token),
        "has_accounts": visit and bool(visit.catalog.personal_remotes),
        "csrf": csrf_token(request),
        "here": browser.address(request),
        "back": browser.way_back(request),
        "typed": {},
        "waiting": None,
        "notice": None,
    }
    html = _templates.get_template(template).render(frame | context)
    return Response(html, status_code=status, media_type=MediaType.HTML, headers=browser.HEADERS)


async def page(request: AnyRequest, visit: Visit, template: str, **context: Any) -> Response[str]:
    """A page inside the console's frame, with the notice that a form left for it."""
    async with visit.reading() as reader:
        now = await database_time(reader)
        if "waiting" not in context:
            context["waiting"] = await count_waiting(reader, visit.caller)
    left = "" if _SHOWN in request.headers else _NOTICE.read(request)
    tone, _, words = left.partition(" ")
    context.setdefault("notice", {"failed": tone == "failed", "words": words} if left else None)
    response = render(request, template, now=now, **context)
    if left:
        _NOTICE.clear(request, response)
    return response


def version_of(*shown: Any) -> str:
    return sha256(encode_json(shown)).hexdigest()[:16]


def unchanged(request: AnyRequest, version: str) -> Response[str] | None:
    if request.headers.get(_SHOWN) != version:
        return None
    return Response("", status_code=204, media_type=MediaType.HTML, headers=browser.HEADERS)


async def act(request: AnyRequest, doing: Awaitable[str], then: str) -> Response[Any]:
    """Go to the page `then`, which shows how things stand and what `doing` said or was refused."""
    try:
        return done(request, await doing, then)
    except (Conflict, Invalid) as refusal:
        return _leave(request, f"failed {in_plain_words(refusal)}", then)


def done(request: AnyRequest, words: str, then: str) -> Response[Any]:
    return _leave(request, f"done {words}", then)


def _leave(request: AnyRequest, notice: str, then: str) -> Response[Any]:
    response = browser.redirect(then)
    _NOTICE.write(request, response, notice if len(notice) <= 600 else f"{notice[:600]}…", 60)
    return response


def filters(request: AnyRequest, *names: str) -> dict[str, str]:
    """A filter that was left empty is no filter."""
    return checked_filters(**{n: request.query_params.get(n, "").strip() or None for n in names})
