"""An authorization server that approves whoever it is told to, and rotates refresh tokens."""

import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl

from aiohttp import web
from yarl import URL

from tests.support.upstream import Upstream, reply


class ScriptedProvider(Upstream):
    async def __aenter__(self):
        await super().__aenter__()
        self.signed_in, self.lifetime, self.callback_changes = None, 600, {}
        self.codes, self.owners, self.refresh_tokens = {}, {}, {}
        self.describe()
        self.script("/register", reply(201, json={"client_id": "registered"}))
        self.script("/authorize", self._authorize)
        self.script("/token", self.token)
        return self

    def describe(self, **changes):
        endpoints = {
            "authorization": "authorize",
            "token": "token",
            "registration": "register",
            "revocation": "revoke",
        }
        metadata = {f"{name}_endpoint": f"{self.url}/{path}" for name, path in endpoints.items()}
        metadata |= {"issuer": self.url, "code_challenge_methods_supported": ["S256"]}
        self.script("/.well-known/oauth-authorization-server", reply(json=metadata | changes))

    def forms(self, grant_type):
        forms = (dict(parse_qsl(seen.body.decode())) for seen in self.seen("/token"))
        return [form for form in forms if form["grant_type"] == grant_type]

    def owner_of(self, seen):
        """Of the token in a request that reached an upstream."""
        return self.owners.get(seen.headers.get("Authorization", "").removeprefix("Bearer "))

    async def _authorize(self, request):
        self.codes[code := secrets.token_hex(8)] = (self.signed_in, request.query["code_challenge"])
        answer = {"code": code, "state": request.query["state"], "iss": self.url}
        back = URL(request.query["redirect_uri"]).with_query(answer | self.callback_changes)
        return web.Response(status=302, headers={"Location": str(back)})

    async def token(self, _):
        form = dict(parse_qsl(self.seen("/token")[-1].body.decode()))
        person, challenge = self.codes.pop(form.get("code"), (None, None))
        proof = urlsafe_b64encode(sha256(form.get("code_verifier", "").encode()).digest())
        if challenge != proof.decode().rstrip("="):
            person = self.refresh_tokens.pop(form.get("refresh_token"), None)
        if person is None:
            return web.json_response({"error": "invalid_grant"}, status=400)
        access, refresh = f"access-{secrets.token_hex(8)}", f"refresh-{secrets.token_hex(8)}"
        self.owners[access] = self.refresh_tokens[refresh] = person
        grant = {"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime}
        return web.json_response(grant)
