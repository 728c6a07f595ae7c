"""What the console shows while a run trains."""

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
    def __init__(self, position: Position, budget: float, visible: bool) -> None:
        self.position, self.budget, self.visible = position, budget, visible
        self.recent: deque[tuple[float, float, int]] = deque([(time.monotonic(), 0.0, 0)], maxlen=50)
        self.first: tuple[float, float] | None = None  # seconds and progress after the first step, which is slow
        self.steps = 0
        self.estimated = False
        self.seconds_left: float | None = None
        self.bar = progress_bar(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", miniters=0, disable=not visible)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def add(self, loss: float, tokens: int, steps: int) -> None:
        self.recent.append((time.monotonic(), loss, tokens))
        self.steps += steps

    def show(self, counted: float) -> None:
        """`counted` is the share of the steps or epochs that is done."""
        position = self.position
        self.first = self.first or (position.seconds, counted)
        seconds, done = position.seconds - self.first[0], counted - self.first[1]
        if not (self.visible and done > 0):
            return
        self.seconds_left = left = max(0.0, min((1 - counted) * seconds / done, self.budget - position.seconds))
        if not self.estimated and (
            self.steps >= ESTIMATE_AFTER_STEPS or seconds > ESTIMATE_AFTER_SECONDS or counted > 0.1
        ):
            say(f"This run will take about {duration(left)}{' more' * (position.step > self.steps)}.")
            self.estimated = True
        times, losses, tokens = zip(*self.recent, strict=True)
        loss, speed = sum(losses) / max(1, sum(tokens)), sum(tokens[1:]) / max(times[-1] - times[0], 1e-9)
        text = f"epoch {position.epoch + 1}, loss {loss:.2f}, {speed:,.0f} tokens/s, {duration(left)} left"
        self.bar.set_description_str(text, refresh=False)
        self.bar.update(min(1, max(counted, position.seconds / self.budget)) - self.bar.n)

    def validated(self, row: dict[str, float], bleu: dict[str, float]) -> None:
        if self.visible:
            scores = ", ".join(f"{direction} {score:5.2f}" for direction, score in bleu.items())
            if not row["step"]:
                say(f"Before training: validation loss {row['valid_loss']:.3f}, BLEU {scores}")
                return
            say(
                f"step {row['step']:>6}  epoch {row['epoch']:5.1f}  {row['minutes']:5.1f} min  "
                f"{row['tokens_per_second']:>7,.0f} tokens/s  loss {row['train_loss']:.3f}  "
                f"validation loss {row['valid_loss']:.3f}, BLEU {scores}"
                + "  (best)"
                * (self.position.best_step == row["step"])
            )
