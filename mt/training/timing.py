"""Timing a few training steps on a model that is then thrown away."""

import gc
import time
from dataclasses import replace
from itertools import cycle, islice

import torch

from mt import devices
from mt.data.store import Store
from mt.training.distributed import ProcessGroup
from mt.training.learner import Learner
from mt.training.recipe import Recipe
from mt.training.schedule import epoch_batches
from mt.training.start import Base, new_transformer

# The steps in each round. The first round pays for compiling and for memory, and does not count. A GPU pays again for
# each new shape, so its first round has all the batches.
BATCHES = 4
CPU_ROUNDS, GPU_ROUNDS = (1, 1, 2, 4, 8), (BATCHES, 4, 8)
LONG_ENOUGH = 0.3  # seconds for a round
SAMPLE_PAIRS = 200_000


class Stopwatch:
    def __init__(self, store: Store, base: Base | None) -> None:
        self.store, self.base = store, base
        self.speeds: dict[tuple, float] = {}

    def tokens_per_second(self, recipe: Recipe, group: ProcessGroup) -> float:
        """Target tokens a second without `consistency`. The whole group takes the steps, and gets one answer."""
        key = (group.device, recipe.architecture, recipe.batch_tokens)
        if key not in self.speeds:
            self.speeds[key] = self._measure(replace(recipe, consistency=0.0, source_noise=0.0), group)
            gc.collect()
            devices.release_memory(group.device)
        return self.speeds[key]

    def _measure(self, recipe: Recipe, group: ProcessGroup) -> float:
        transformer = new_transformer(self.store, recipe, self.base).to(group.device)
        learner = Learner(transformer, self.store.pairs, recipe, group)
        share = min(1.0, SAMPLE_PAIRS / len(self.store.lengths))
        batches = enumerate(cycle(epoch_batches(self.store, recipe, epoch=0, share=share)[:BATCHES]))
        for number, steps in enumerate(CPU_ROUNDS if group.device.type == "cpu" else GPU_ROUNDS):
            began = time.monotonic()
            results = [learner.step(step, *batch, 0.0) for step, batch in islice(batches, steps)]
            torch.stack([loss for loss, _ in results]).tolist()  # this waits for a GPU to finish
            seconds = group.leaders_value(time.monotonic() - began)
            if number > 0 and seconds >= LONG_ENOUGH:
                break
        return sum(tokens for _, tokens in results) / max(seconds, 1e-3)
