"""OAuth 2 towards upstreams: the gateway's own tokens, and each person's."""
