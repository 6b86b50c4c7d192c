import subprocess
import sys

import pytest

from gateway.auth.tokens import Tokens
from policies.access.principals import Principal, Role
from policies.config.tiers import Tier

KEY = "k" * 32


def test_prints_one_token_with_every_claim(terminal):
    [token] = terminal.output(
        *("token", "--subject", "bot", "--role", "agent", "--project", "shop"),
        *("--tier", "Read-Only", "--tier", "financial", "--tool", "get_*, refund"),
        *("--profile", "long", "--run", "task-1", "--on-behalf-of", "ana", "--ttl", "2h"),
        TIERGATE_SECRET_KEY=KEY,
    ).splitlines()
    credential = Tokens([KEY]).verify(token)
    assert credential.principal == Principal(
        sub="bot",
        roles=frozenset({Role.AGENT}),
        project="shop",
        tiers=frozenset({Tier.READ_ONLY, Tier.FINANCIAL}),
        tools=("get_*", "refund"),
        profile="long",
        run="task-1",
        on_behalf_of="ana",
    )
    assert credential.expires_at - credential.issued_at == pytest.approx(7200, abs=1)


@pytest.mark.parametrize(
    ("options", "variables", "cause"),
    [
        (["--role", "boss"], {}, "the roles are agent, host"),
        (["--role", "host,admin", "--run", "a"], {}, "can be bound to a run"),
        (["--tier", "cheap"], {}, "the tiers are read_only"),
        (["--tool", ""], {}, "a value is empty"),
        (["--ttl", "soon"], {}, "such as 90s"),
        (["--project", "a b"], {}, "The project"),
        ([], {"TIERGATE_SECRET_KEY": "short"}, "32 characters"),
        ([], {"TIERGATE_DATABASE_URL": "postgres://localhost/db"}, "SECRET_KEY is required"),
    ],
)
def test_a_mistake_prints_its_cause_and_no_token(terminal, options, variables, cause):
    result = terminal.run("token", "--subject", "bot", "--role", "agent", *options, **variables)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert cause in result.stderr


def test_does_not_load_the_server(terminal):
    command = [sys.executable, "-Ximporttime", "-mgateway", "token", "--subject=a", "--role=agent"]
    done = subprocess.run(command, env=terminal.environ(), capture_output=True, check=True)
    loaded = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "jwt" in loaded
    assert not loaded & {"sqlalchemy", "litestar", "uvicorn", "aiohttp", "rich"}
