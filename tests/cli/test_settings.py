import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from gateway.settings import load_settings
from policies.values.errors import Invalid


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("TIERGATE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TIERGATE_DATA_DIR", str(tmp_path / "data"))


def test_lists_are_comma_separated(monkeypatch):
    monkeypatch.setenv("TIERGATE_SECRET_KEY", f"{'n' * 32}, {'o' * 32}")
    monkeypatch.setenv("TIERGATE_UPSTREAM_ALLOW", "*.internal, 10.0.0.0/8,")
    settings = load_settings()
    assert settings.secret_keys == ["n" * 32, "o" * 32]
    assert settings.upstream_allow == ["*.internal", "10.0.0.0/8"]
    assert "n" * 32 not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TIERGATE_SECRET_KEY", f"{'k' * 32},hunter2"),
        ("TIERGATE_SECRET_KEY", ",,,"),
        ("TIERGATE_LEASE_SECONDS", "31.5"),
        ("TIERGATE_MAX_DEPTH", "deep"),
        ("TIERGATE_PUBLIC_URL", "https://example.com/tiergate"),
        ("TIERGATE_LOG_LEVEL", "loud"),
        ("TIERGATE_PROXY", "socks5://name:hunter2"),
        ("TIERGATE_PROXY", "proxy.internal:31280"),
        ("TIERGATE_CA_FILE", "/no/such/file.crt"),
        ("TIERGATE_CA_FILE", __file__),
        ("TIERGATE_OIDC_OTHER_ISSUERS", '[{"name": "cluster"}]'),
        ("TIERGATE_UPSTREAM_ALLOW", "ok.example, ;        "),
    ],
)
def test_a_wrong_variable_is_named_without_its_value(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(Invalid, match=f"^{name}: ") as refusal:
        load_settings()
    assert value[-7:] not in str(refusal.value)


def test_a_database_url_gets_no_generated_key(monkeypatch):
    monkeypatch.setenv("TIERGATE_DATABASE_URL", "postgres://localhost/db")
    with pytest.raises(Invalid, match="TIERGATE_SECRET_KEY is required"):
        _ = load_settings().secret_keys


def test_racing_first_starts_agree_on_one_private_key(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        keys = set(threads.map(lambda s: s.secret_keys[0], [load_settings() for _ in range(8)]))
    [file] = (tmp_path / "data").iterdir()
    assert keys == {file.read_text()}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
