"""Requests that arrive while the model is busy are translated together, which costs much less than one by one."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from typing import NamedTuple

BATCH_CHARACTERS = 5000  # a batch takes no further request past this, so that short ones do not wait long


class _Waiting(NamedTuple):
    texts: list[str]
    outputs: asyncio.Future


class Batcher[Key: Hashable, Output]:
    """Runs `work(key, texts)`, which gives an output for each text, on one batch at a time for each key.

    Nothing waits for a batch to fill, so a lone request starts at once.
    """

    def __init__(self, work: Callable[[Key, list[str]], list[Output]], executor: Executor) -> None:
        self.work, self.executor = work, executor
        self._queues: dict[Key, deque[_Waiting]] = {}
        self._tasks: set[asyncio.Task] = set()  # the event loop itself keeps no task alive

    async def __call__(self, key: Key, texts: list[str]) -> list[Output]:
        if key not in self._queues:
            self._queues[key] = deque()
            task = asyncio.create_task(self._drain(key))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        waiting = _Waiting(texts, asyncio.get_running_loop().create_future())
        self._queues[key].append(waiting)
        return await asyncio.shield(waiting.outputs)

    async def _drain(self, key: Key) -> None:
        queue = self._queues[key]
        while queue:
            batch, characters = [], 0
            while queue and characters < BATCH_CHARACTERS:
                batch.append(queue.popleft())
                characters += sum(map(len, batch[-1].texts))
            await self._run(key, batch)
        del self._queues[key]

    async def _run(self, key: Key, batch: list[_Waiting]) -> None:
        texts = [text for waiting in batch for text in waiting.texts]
        try:
            outputs = iter(await asyncio.get_running_loop().run_in_executor(self.executor, self.work, key, texts))
        except Exception as error:
            if len(batch) == 1:
                batch[0].outputs.set_exception(error)
                return
            for waiting in batch:  # one request's fault must not fail the others
                await self._run(key, [waiting])
            return
        for waiting in batch:
            waiting.outputs.set_result([next(outputs) for _ in waiting.texts])
