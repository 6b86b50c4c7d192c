"""RFC 7636, by which only the one who began a sign-in can finish it."""

from base64 import urlsafe_b64encode
from hashlib import sha256


def challenge_for(verifier: str) -> dict[str, str]:
    challenge = urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")
    return {"code_challenge": challenge, "code_challenge_method": "S256"}
