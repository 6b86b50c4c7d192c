"""One process's parts, wired together, started and stopped."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from sqlalchemy.ext.asyncio import AsyncEngine

from gateway.auth.oidc import Providers, open_providers
from gateway.auth.tokens import Credential, Tokens, is_ours
from gateway.calls.dispatch import Dispatcher
from gateway.calls.execution import Executor
from gateway.calls.leases import Leases
from gateway.calls.lookups import Lookups
from gateway.calls.preparation import Preparer
from gateway.calls.questions import Questions
from gateway.calls.recording import Recorder
from gateway.calls.service import Calls
from gateway.calls.sweeper import Sweeper
from gateway.calls.verifier import Verifier
from gateway.database.connection import create_engine
from gateway.drift import DriftWatch
from gateway.erasure.job import Erasures
from gateway.ledger.connections import Connections
from gateway.ledger.keys import open_key, read_sealed_key
from gateway.ledger.ledger import Ledger
from gateway.ledger.results import Results
from gateway.ledger.retention import retire_old_rows
from gateway.ledger.watching import Watcher
from gateway.network import proxy_variables
from gateway.notifications.courier import MAX_ANSWER_BYTES, Courier
from gateway.notifications.slack_app import SlackApp
from gateway.settings import Settings
from gateway.shutdown import Shutdown
from gateway.tasks import Tasks, repeat
from gateway.telemetry.traces import exporting
from gateway.upstreams.hosts import HostRules
from gateway.upstreams.http import HttpSender
from gateway.upstreams.sending import Upstreams, open_upstreams
from policies.access.capacity import Capacity, Crowd
from policies.config.tools import Tool
from policies.replies.retries import ToolHealth
from tool_registry.credentials import Vault
from tool_registry.registry import Registry

# What `serve` tells its workers, and no operator sets: the commands that its --config file
# names, where it listens, a folder that they share if there are several, and the ledger's key.
DECLARED_COMMANDS = "_TIERGATE_DECLARED_COMMANDS"
LOCAL_URL = "_TIERGATE_LOCAL_URL"
WORKERS_FOLDER = "_TIERGATE_WORKERS_FOLDER"
SEALED_KEY = "_TIERGATE_SEALED_KEY"
# Longer than any statement takes, so that only a server that has gone silent reaches it.
_STATEMENT_SECONDS = 120
log = structlog.get_logger()


@dataclass(frozen=True)
class Services:
    settings: Settings
    engine: AsyncEngine
    tokens: Tokens
    registry: Registry
    ledger: Ledger
    calls: Calls
    watcher: Watcher
    results: Results
    sweeper: Sweeper
    executor: Executor
    questions: Questions
    upstreams: Upstreams
    providers: Providers
    shutdown: Shutdown

    async def authenticate(self, token: str) -> Credential:
        if not self.providers.by_issuer or is_ours(token.partition(".")[0]):
            return self.tokens.verify(token)
        return await self.providers.verify(token)

    def breaker(self, project: str, tool: Tool) -> ToolHealth | None:
        """As this process sees it. None if it has not called this version of the tool."""
        return self.executor.health.get((project, tool.name, tool.version))


def base_url(settings: Settings) -> str:
    """For links that are sent to people."""
    return settings.public_url or os.environ.get(LOCAL_URL, "")


def host_rules(settings: Settings) -> HostRules:
    return HostRules(settings.upstream_allow, settings.upstream_deny)


@asynccontextmanager
async def open_registry(settings: Settings) -> AsyncIterator[tuple[AsyncEngine, Registry]]:
    assert settings.database_url is not None
    engine = create_engine(settings.database_url, command_timeout=_STATEMENT_SECONDS)
    try:
        yield engine, Registry(engine, Vault(settings.secret_keys), host_rules(settings).check_url)
    finally:
        await engine.dispose()


@asynccontextmanager
async def running_services(settings: Settings) -> AsyncIterator[Services]:
    assert settings.database_url is not None
    async with AsyncExitStack() as stack:
        stack.enter_context(exporting())
        engine, registry = await stack.enter_async_context(open_registry(settings))
        connections = Connections(settings.database_url, settings.database_pool_size)
        await stack.enter_async_context(connections)
        vault = Vault(settings.secret_keys)
        sealed_key = os.environ.get(SEALED_KEY) or await read_sealed_key(engine, vault)
        ledger = Ledger(connections, open_key(sealed_key, vault))
        late = Tasks()
        stack.push_async_callback(late.finish, 2)
        commands = os.environ.get(DECLARED_COMMANDS, "").split()
        upstreams = await stack.enter_async_context(
            open_upstreams(settings, host_rules(settings), commands, ledger, base_url(settings))
        )
        providers = await stack.enter_async_context(open_providers(settings))
        unused = sorted(proxy_variables(os.environ).keys() - {"NO_PROXY"})
        if unused and settings.proxy is None:
            log.warning(
                "proxy not used", variables=unused, cure="Set TIERGATE_PROXY=env to follow them"
            )
        leases, watcher = Leases(ledger, settings.lease_seconds), Watcher(ledger)
        upkeep, in_flight, intake = Tasks(), Tasks(), Tasks()
        questions = Questions(ledger, settings.mcp_answer_seconds)
        executor = Executor(upstreams, leases, questions)
        capacity = Capacity(
            {
                Crowd.TOOL: settings.max_in_flight_per_tool,
                Crowd.AGENT: settings.max_in_flight_per_agent,
                Crowd.GATEWAY: settings.max_in_flight,
            }
        )
        results = Results(ledger, watcher)
        recorder = Recorder(ledger, results, in_flight)
        dispatcher = Dispatcher(ledger, executor, leases, recorder, in_flight, late)
        lookups = Lookups(ledger, executor)
        preparer = Preparer(
            lookups, upstreams.accounts, leases.seconds, ledger.key, settings.hook_text_characters
        )
        verifier = Verifier(registry, ledger, lookups, results, in_flight)
        sweeper = Sweeper(registry, ledger, dispatcher, in_flight, capacity, preparer, verifier)

        slack = None
        if settings.slack_bot_token:
            slack = SlackApp(
                engine, registry, ledger.key, settings.slack_api_url, settings.slack_bot_token
            )
        courier = Courier(
            engine,
            ledger,
            await stack.enter_async_context(
                HttpSender(
                    host_rules(settings), settings.network, max_result_bytes=MAX_ANSWER_BYTES
                )
            ),
            vault,
            intake,
            base_url(settings),
            slack,
        )

        shutdown = Shutdown(settings.shutdown_delay_seconds, settings.drain_seconds)

        def take_no_more() -> None:
            watcher.close()
            questions.leave_within(settings.shutdown_delay_seconds + settings.drain_seconds / 2)
            intake.cancel()

        shutdown.listen(take_no_more)
        # They stop in reverse: take no new work, finish what is in flight, then let leases go.
        stack.push_async_callback(upkeep.finish, 0)
        stack.push_async_callback(lambda: in_flight.finish(shutdown.seconds_left()))
        stack.push_async_callback(intake.finish, 0)
        upkeep.spawn(repeat(leases.renew_ageing, leases.seconds / 8))
        upkeep.spawn(repeat(watcher.poll, 0.05))
        upkeep.spawn(repeat(leases.cut_stopped, 0.5))
        intake.spawn(repeat(sweeper.sweep, 0.5))
        intake.spawn(repeat(sweeper.sweep_runs, 0.5))
        intake.spawn(repeat(courier.sweep, 0.5))
        drift = DriftWatch(
            engine, registry, ledger, upstreams.mcp, intake, settings.mcp_drift_seconds
        )
        intake.spawn(repeat(drift.sweep, 1))
        intake.spawn(repeat(drift.follow_up, 0.2))
        end_sessions = partial(
            upstreams.mcp.end_sessions, settings.mcp_idle_seconds, registry.current
        )
        intake.spawn(repeat(end_sessions, 1))
        erasures = Erasures(settings.database_url, ledger, leases.seconds)
        intake.spawn(repeat(erasures.sweep, 0.5))
        retire = partial(retire_old_rows, ledger, settings.retention_days)
        intake.spawn(repeat(retire, settings.retention_interval_seconds))
        intake.spawn(repeat(courier.retire_threads, settings.retention_interval_seconds))
        yield Services(
            settings=settings,
            engine=engine,
            tokens=Tokens(settings.secret_keys),
            registry=registry,
            ledger=ledger,
            calls=Calls(
                registry,
                ledger,
                dispatcher,
                recorder,
                results,
                watcher,
                in_flight,
                capacity,
                preparer,
                verifier,
            ),
            watcher=watcher,
            results=results,
            sweeper=sweeper,
            executor=executor,
            questions=questions,
            upstreams=upstreams,
            providers=providers,
            shutdown=shutdown,
        )
