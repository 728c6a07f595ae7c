"""What the console shows while a run trains."""

import math
import time
from collections import deque

from mt.console import progress_bar, say
from mt.training.checkpoint import Position

ESTIMATE_AFTER_STEPS, ESTIMATE_AFTER_SECONDS = 20, 10


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


class Progress:
    def __init__(self, position: Position, visible: bool) -> None:
        self.position, self.visible = position, visible
        self.recent: deque[tuple[float, float, int]] = deque([(time.monotonic(), 0.0, 0)], maxlen=50)
        self.first: tuple[float, float] | None = None  # seconds and progress after the first step, which is slow
        self.first_step = position.step
        self.seconds_left: float | None = None
        self.estimated = False
        self.bar = progress_bar(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", miniters=0, disable=not visible)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def add(self, loss: float, tokens: int) -> None:
        self.recent.append((time.monotonic(), loss, tokens))

    def show(self, counted: float, budget: float) -> None:
        """`counted` is the share of the steps or epochs that is done, and `budget` the run's seconds."""
        position = self.position
        if not self.visible or self.first is None:
            self.first = (position.seconds, counted)
            return
        seconds, done = position.seconds - self.first[0], counted - self.first[1]
        by_count = (1 - counted) * seconds / done if done > 0 else math.inf
        self.seconds_left = max(0.0, min(by_count, budget - position.seconds))
        share, left = min(1, max(counted, position.seconds / budget)), duration(self.seconds_left)
        is_steady = position.step - self.first_step >= ESTIMATE_AFTER_STEPS or seconds > ESTIMATE_AFTER_SECONDS
        if not self.estimated and (is_steady or share > 0.1):
            say(f"This run will take about {left} more." if self.first_step else f"This run will take about {left}.")
            self.estimated = True
        times, losses, tokens = zip(*self.recent, strict=True)
        loss = sum(losses) / max(1, sum(tokens))
        speed = sum(tokens[1:]) / max(times[-1] - times[0], 1e-9)
        text = f"epoch {position.epoch + 1}, loss {loss:.2f}, {speed:,.0f} tokens/s, {left} left"
        self.bar.set_description_str(text, refresh=False)
        self.bar.update(share - self.bar.n)

    def validated(self, row: dict[str, float], bleu: dict[str, float]) -> None:
        if not self.visible:
            return
        scores = ", ".join(f"{direction} {score:5.2f}" for direction, score in bleu.items())
        if not row["step"]:
            say(f"Before training: validation loss {row['valid_loss']:.3f}, BLEU {scores}")
            return
        best = "  (best)" if self.position.best_step == row["step"] else ""
        say(
            f"step {row['step']:>6}  epoch {row['epoch']:5.1f}  {row['minutes']:5.1f} min  "
            f"{row['tokens_per_second']:>7,.0f} tokens/s  loss {row['train_loss']:.3f}  "
            f"validation loss {row['valid_loss']:.3f}, BLEU {scores}{best}"
        )
