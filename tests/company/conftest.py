import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.peers.programs import running
from tests.support.certificates import Authority
from tests.support.gateway import free_port

PASSWORD = "pr0xy-pass"


@dataclass
class Proxy:
    url: str
    log: Path

    def carried(self, url):
        """Whether it was asked for that URL's host and port."""
        return url.partition("//")[2].partition("/")[0] in self.log.read_text()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
async def proxy(tmp_path_factory):
    """tinyproxy, with a password."""
    if not shutil.which("tinyproxy"):
        pytest.skip("tinyproxy is not installed")
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    log, config = folder / "log", folder / "tinyproxy.conf"
    config.write_text(
        f'Port {port}\nListen 127.0.0.1\nBasicAuth gate {PASSWORD}\nLogFile "{log}"\n'
        "LogLevel Connect\nTimeout 30\n"
    )
    async with running("tinyproxy", "-d", "-c", config, port=port):
        yield Proxy(f"http://gate:{PASSWORD}@127.0.0.1:{port}", log)
