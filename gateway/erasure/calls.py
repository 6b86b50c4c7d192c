"""Erasing calls, a few at a time. None is locked while it is worked on."""

from collections.abc import Iterator
from typing import Any

from gateway.erasure import places
from gateway.erasure.work import Work
from gateway.ledger.commit.writes import columns
from gateway.ledger.documents import dump_call, load_call
from gateway.ledger.keys import SEALED
from policies.lifecycle.erasing import ERASED, is_settled
from policies.state.calls import CallRecord

_AT_ONCE, _BYTES_AT_ONCE = 50, 2**20
_TEXTS = ("arguments", "result", "context", "original_arguments")


async def erase_labelled(work: Work) -> None:
    await _erase_found(work, "labelled_calls", work.tags)


async def erase_mentions(work: Work) -> None:
    await _erase_found(work, "calls_that_may_mention", work.eraser.needle, SEALED)


async def _erase_found(work: Work, search: str, *terms: Any) -> None:
    after = ""
    while page := await work.run(search, work.project, after, *terms):
        for ids in _in_portions(page):
            while ids:
                ids = await _erase(work, ids)
                await work.rest()
        after = page[-1]["id"]
        await work.rest()


def _in_portions(page: list[Any]) -> Iterator[list[str]]:
    ids: list[str] = []
    total = 0
    for call_id, size in page:
        if size is not None:
            ids, total = [*ids, call_id], total + size
        if len(ids) == _AT_ONCE or total > _BYTES_AT_ONCE:
            yield ids
            ids, total = [], 0
    yield ids


async def _erase(work: Work, ids: list[str]) -> list[str]:
    """Gives those that changed meanwhile, and have to be read again."""
    rows = await work.run("calls_to_erase", ids, work.tags)
    erased = {row["id"]: each for row in rows if (each := _erased(work, row))}
    if not erased:
        return []
    # First, so that it is not left undone if this replica dies.
    for run_id in {call.run_id for call, _ in erased.values()}:
        await work.run("forget_loop_history", work.project, run_id)
    labelled = {row["id"] for row in rows if row["labelled"]}
    async with work.transaction():
        changes = columns((change for _, change in erased.values()), 10)
        done = {call_id for (call_id,) in await work.run("erase_calls", *changes)}
        await places.erase_copies(work, [erased[call_id][0] for call_id in done & labelled])
        await work.run("count_erased", work.id, len(done & labelled), len(done - labelled))
    return [*erased.keys() - done]


def _erased(work: Work, row: Any) -> tuple[CallRecord, tuple[Any, ...]] | None:
    """The call as it is to be, and its row for `erase_calls`. None if it stays as it is."""
    eraser, labelled, was = work.eraser, row["labelled"], row["document"]
    document = eraser.from_document(was, labelled=labelled)
    call = load_call(document)
    if labelled:
        texts = ["{}", row["result"] and f'"{ERASED}"', None, None]
    else:
        opened = [work.key.open(row[name]) for name in _TEXTS]
        texts = [None if (less := eraser.from_json(text)) == text else less for text in opened]
        texts = [work.key.seal(text, when=call.sealed) for text in texts]
        if document == was and not any(texts):
            return None
    if not is_settled(call):
        work.unsettled.add(call.id)
        return None
    eraser.disguise(call, load_call(was).on_behalf_of, labelled=labelled)
    return call, (call.id, was, labelled, dump_call(call), call.fingerprint, call.asked, *texts)
