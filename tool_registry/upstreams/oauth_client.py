"""How the gateway gets an upstream's access token: as itself, or for each person."""

from typing import Literal

from msgspec import Struct

from tool_registry.upstreams.urls import parse_url


class OAuthClient(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    grant: Literal["client_credentials", "user"] = "client_credentials"
    # For `user`, what is left empty of these three is asked of the upstream.
    token_url: str = ""
    authorization_url: str = ""
    issuer: str = ""
    # For `user`, the gateway registers itself where there is no id.
    client_id: str = ""
    client_secret: str = ""
    scope: str | None = None
    # For `user`: what the token is for (RFC 8707), if not what the upstream says. False is none.
    resource: str | bool = True
    # Further fields that some providers want, such as `audience`. For `user`, at the authorization.
    parameters: dict[str, str] = {}
    # Where the id and the secret go: in a Basic header, or in the form.
    send_in: Literal["header", "body"] = "header"

    def __post_init__(self) -> None:
        for name, url in self.urls.items():
            try:
                template = parse_url(url)
            except ValueError as error:
                raise ValueError(str(error).replace("`url`", f"`{name}`")) from None
            if template.names:
                raise ValueError(f"`{name}` can have no placeholder")
        if self.grant == "client_credentials":
            for name in ("token_url", "client_id", "client_secret"):
                if not getattr(self, name):
                    raise ValueError(f"`{name}` is required, unless `grant` is `user`")
            if self.authorization_url or self.issuer or self.resource is not True:
                raise ValueError("`authorization_url`, `issuer` and `resource` need `grant: user`")
        elif bool(self.authorization_url) != bool(self.token_url):
            raise ValueError("give both `authorization_url` and `token_url`, or neither")
        elif (self.token_url or self.client_secret) and not self.client_id:
            raise ValueError("`token_url` and `client_secret` need a `client_id`")

    @property
    def urls(self) -> dict[str, str]:
        names = ("token_url", "authorization_url", "issuer")
        return {name: url for name in names if (url := getattr(self, name))}

    def __repr__(self) -> str:
        return f"<OAuthClient {self.client_id}>"
