"""The stylesheet, script and icon. Their address changes with them, so they are cached for good."""

from hashlib import sha256
from importlib.resources import files

from litestar import Response, get
from litestar.params import FromPath, FromQuery

from gateway.console.browser import HEADERS
from policies.values.errors import NotFound
from policies.values.names import quoted

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_FILES = {file.name: file.read_bytes() for file in files(__package__).joinpath("static").iterdir()}
_VERSIONS = {name: sha256(content).hexdigest()[:12] for name, content in _FILES.items()}


def asset(name: str) -> str:
    return f"/console/static/{name}?v={_VERSIONS[name]}"


@get("/static/{name:str}")
async def serve_asset(name: FromPath[str], v: FromQuery[str] = "") -> Response[bytes]:
    if name not in _FILES:
        raise NotFound(f"There is no file {quoted(name)}")
    # During a rollout, a replica of another release may be asked.
    kept = {"cache-control": "max-age=31536000, immutable"} if v == _VERSIONS[name] else {}
    return Response(
        _FILES[name], media_type=_TYPES[name.rpartition(".")[2]], headers=HEADERS | kept
    )


routes = [serve_asset]
