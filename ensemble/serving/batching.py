"""Dynamic batching: the texts of requests that arrive together are tagged in one call."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from starlette.requests import ClientDisconnect

from ensemble.common import progress
from ensemble.common.errors import collecting_warnings, counted
from ensemble.extraction.entities import Entity

ExtractAll = Callable[[Sequence[str]], Iterable[Entity]]
"""`Extractor.extract_all`, which names each text by its index."""

# A request joins no batch that is fuller than this, so a short one does not wait for later ones.
_BATCH_CHARACTERS = 20_000
# The longest wait for more requests: a share of the time that the last batch took, and a cap.
_LINGER_SHARE, _MAX_LINGER_SECONDS = 0.1, 0.02


class _Job(NamedTuple):
    texts: Sequence[str]
    is_abandoned: Callable[[], Awaitable[bool]]
    result: asyncio.Future[list[list[Entity]]]


class Batcher:
    """Tags on one thread, in order of arrival. What arrives meanwhile makes the next batch."""

    def __init__(self, extract_all: ExtractAll) -> None:
        self._extract_all = extract_all
        self._thread = ThreadPoolExecutor(1, "ensemble-batch")
        self._waiting: deque[_Job] = deque()
        self._arrival = asyncio.Event()

    async def extract(
        self, texts: Sequence[str], is_abandoned: Callable[[], Awaitable[bool]]
    ) -> list[list[Entity]]:
        """Returns each text's entities, whose `doc` means nothing outside their batch.

        If the client has gone by the time that its turn comes, its texts are not read.
        """
        job = _Job(texts, is_abandoned, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        self._arrival.set()
        return await job.result

    async def run(self) -> None:
        """Works until it is cancelled."""
        with self._thread:
            while True:
                await self._until_waiting(1)
                if not (batch := await self._next_batch()):
                    continue
                started = time.perf_counter()
                await self._answer(batch)
                linger = min(_LINGER_SHARE * (time.perf_counter() - started), _MAX_LINGER_SECONDS)
                # Clients that were just answered tend to ask again at once. Without a short wait
                # they would miss the next batch, and the clients would settle into small groups.
                with suppress(TimeoutError):
                    async with asyncio.timeout(linger):
                        await self._until_waiting(len(batch) + len(self._waiting))

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrival.clear()
            await self._arrival.wait()

    async def _next_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        characters = 0
        while self._waiting:
            characters += sum(map(len, self._waiting[0].texts))
            if batch and characters > _BATCH_CHARACTERS:
                break
            job = self._waiting.popleft()
            if await job.is_abandoned():
                _settle(job, ClientDisconnect())
            else:
                batch.append(job)
        return batch

    async def _answer(self, batch: Sequence[_Job]) -> None:
        """If a batch fails, each request is tried alone, so that only the one at fault fails."""
        texts = [text for job in batch for text in job.texts]
        try:
            found = await asyncio.get_running_loop().run_in_executor(self._thread, self._tag, texts)
        except Exception as error:
            if len(batch) == 1:
                _settle(batch[0], error)
                return
        else:
            remaining = iter(found)
            for job in batch:
                _settle(job, [next(remaining) for _ in job.texts])
            return
        for job in batch:
            await self._answer([job])

    def _tag(self, texts: Sequence[str]) -> list[list[Entity]]:
        found: list[list[Entity]] = [[] for _ in texts]
        with collecting_warnings() as warnings:
            for entity in self._extract_all(texts):
                found[int(entity.doc)].append(entity)
        if warnings:
            progress.logger.warning(
                "a batch gave %s, not shown in case they quote it; 'ensemble extract' shows them",
                counted(len(warnings), "warning"),
            )
        return found


def _settle(job: _Job, outcome: list[list[Entity]] | Exception) -> None:
    if job.result.cancelled():
        return
    if isinstance(outcome, Exception):
        job.result.set_exception(outcome)
    else:
        job.result.set_result(outcome)
