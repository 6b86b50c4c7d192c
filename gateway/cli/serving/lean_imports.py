"""Two libraries load things that the gateway never uses, which slows its start."""

import os
import sys
from importlib import import_module


def import_leanly() -> None:
    """Call this before anything else imports them."""
    # aiohttp would read every root certificate twice. `Network` makes the TLS contexts that we use.
    roots = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    import_module("aiohttp")
    del os.environ["SSL_CERT_FILE"]
    if roots is not None:
        os.environ["SSL_CERT_FILE"] = roots

    # structlog would load rich, for tracebacks that we turn off. None makes an import fail.
    if sys.modules.setdefault("rich", None) is None:  # type: ignore[arg-type]
        import_module("structlog")
        del sys.modules["rich"]
