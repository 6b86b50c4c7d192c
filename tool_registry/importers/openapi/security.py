"""An operation's credentials, as placeholders. A model is never asked for one."""

import re
from typing import Any
from urllib.parse import urljoin

from policies.values.documents import parse
from policies.values.errors import Invalid
from tool_registry.importers.openapi.parts import Document, Flow, Parameter, Requirements, Scheme
from tool_registry.importers.schemas import Schemas
from tool_registry.importers.variables import Variables
from tool_registry.manifest_file import literal

_CREDENTIAL = re.compile(r"(?i)(x[-_])?(authorization|api[-_]?key|(access|auth|api)[-_]?token)")
_PLACES = {"query": "query", "formData": "body"}


class Credentials:
    def __init__(self, variables: Variables, given: dict[str, str], notes: list[str]) -> None:
        self._variables, self._notes = variables, notes
        self.headers = dict(given)
        self.placement: dict[str, str] = {}
        self.oauth: dict[str, str] = {}

    def meet(
        self, requirements: Requirements, document: Document, schemas: Schemas, base_url: str
    ) -> None:
        """Of the alternatives: one that `--header` meets, or else the simplest to keep working."""
        declared = document.components.security_schemes if document.components else {}
        declared = document.security_definitions | declared
        choices = [
            [
                (parse(schemas.follow(declared[name]), Scheme, name), scopes or [])
                for name, scopes in requirement.items()
            ]
            for requirement in requirements
            if requirement and requirement.keys() <= declared.keys()
        ]
        if choices:
            for scheme, scopes in min(choices, key=lambda c: max(self._rank(s) for s, _ in c)):
                self._use(scheme, scopes, base_url)
        elif any(requirements):
            self._notes.append("its security scheme is not in the document; add its credentials")

    def claims(self, parameter: Parameter) -> bool:
        """Whether the parameter is no argument, but a credential or a cookie."""
        name, at = parameter.name, parameter.at
        if at in ("path", "body"):
            return False
        if self._has(name) and _PLACES.get(at, at) == self.placement.get(name, "header"):
            return True
        about = parameter.description or ""
        is_token = name.lower() == "token" and (at == "header" or re.search(r"(?i)\bauth", about))
        if not (at == "cookie" or is_token or _CREDENTIAL.fullmatch(name)):
            return False
        if parameter.required:
            suffix = "cookie" if at == "cookie" else "token"
            self._put(name, at, self._variables.placeholder(suffix, _meaning(name, at)))
        else:
            self._notes.append(f"the optional {at} credential {name} is left out")
        return True

    def fields(self) -> dict[str, Any]:
        fields = {"headers": self.headers, "credential_placement": self.placement}
        return {key: value for key, value in (fields | {"oauth": self.oauth}).items() if value}

    def _rank(self, scheme: Scheme) -> int:
        if self._has(scheme.name if scheme.type == "apiKey" else "Authorization"):
            return 0
        if scheme.type == "apiKey":
            return 1 if scheme.at == "header" else 5
        if _token_url(scheme) or scheme.scheme.lower() == "bearer":
            return 2
        return 3 if _is_basic(scheme) else 4 if scheme.type in ("oauth2", "openIdConnect") else 6

    def _use(self, scheme: Scheme, scopes: list[str], base_url: str) -> None:
        placeholder = self._variables.placeholder
        if scheme.type == "apiKey":
            if not self._has(scheme.name):
                key = placeholder("api_key", _meaning(scheme.name, scheme.at))
                self._put(scheme.name, scheme.at, key)
        elif self._has("Authorization"):
            return
        elif token_url := _token_url(scheme):
            try:
                token_url = urljoin(f"{base_url}/", token_url)
            except ValueError:
                raise Invalid("its security scheme's tokenUrl is not a URL") from None
            self.oauth = {
                "token_url": literal(token_url),
                "client_id": placeholder("client_id", f"the OAuth client's id at {token_url}"),
                "client_secret": placeholder("client_secret", f"which is sent to {token_url}"),
            } | ({"scope": literal(" ".join(scopes))} if scopes else {})
        elif _is_basic(scheme):
            pair = placeholder("basic_auth", "user:password, in base64")
            self.headers["Authorization"] = f"Basic {pair}"
        elif scheme.type in ("oauth2", "openIdConnect") or scheme.scheme.lower() == "bearer":
            self.headers["Authorization"] = f"Bearer {placeholder('token', 'the access token')}"
        else:
            kind = scheme.scheme or scheme.type
            self._notes.append(f"the gateway cannot sign in by {kind}; add credentials yourself")

    def _put(self, name: str, at: str, value: str) -> None:
        if at == "cookie":
            cookies = [self.headers.get("Cookie"), f"{literal(name)}={value}"]
            self.headers["Cookie"] = "; ".join(dict.fromkeys(filter(None, cookies)))
            return
        self.headers.setdefault(name, value)
        if at in _PLACES:
            self.placement[name] = _PLACES[at]

    def _has(self, name: str) -> bool:
        taken = [*self.headers, *(["Authorization"] if self.oauth else [])]
        return name.lower() in map(str.lower, taken)


def _meaning(name: str, at: str) -> str:
    if name.lower() == "token":
        return "the access token"
    return f"the cookie {name}" if at == "cookie" else f"the whole value of {name}"


def _is_basic(scheme: Scheme) -> bool:
    return "basic" in (scheme.type, scheme.scheme.lower())


def _token_url(scheme: Scheme) -> str | None:
    """Of the client credentials flow, the only one that needs no person."""
    if scheme.flow == "application":
        return scheme.token_url
    return parse(scheme.flows.get("clientCredentials", {}), Flow, "clientCredentials").token_url
