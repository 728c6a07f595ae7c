"""The training loop: when to step, validate, save and stop."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mt.data.batches import group_by_length, in_order, plan_epoch
from mt.data.store import Store
from mt.errors import UserError
from mt.storage.folder import Model, is_finite, save_model
from mt.training.checkpoint import Position, Stretch, load_checkpoint, save_checkpoint
from mt.training.learner import Learner
from mt.training.progress import Progress
from mt.training.records import TensorBoard, log_step, write_tables
from mt.training.run import note_seconds_left
from mt.training.validation import Scores, Validator

VALIDATIONS = 20  # in a whole run, but no closer together than:
MIN_STEPS_BETWEEN_VALIDATIONS = 50
SAVE_SECONDS = 120
REPORT_SECONDS = 10  # between writes of the tables and the time left, which the page reads
LOOK_EVERY = 20  # steps: to fetch a loss is to wait for the GPU
MAX_SKIPPED_STEPS = 10  # in a row, for a loss that is not finite
CLOSING_SECONDS = 6  # of a time budget, left for the last validation, the plot and the examples


class Loop:
    def __init__(self, folder: Path, model: Model, store: Store, learner: Learner, overhead: float) -> None:
        self.folder, self.model, self.learner = folder, model, learner
        self.recipe, self.group = learner.recipe, learner.group
        self.counts = [source.pairs for source in store.sources]
        self.validator = Validator(model, store.valid)
        self.position = Position(overhead=overhead, next_validation=1 / VALIDATIONS)
        if checkpoint := self.group.from_leader(lambda: load_checkpoint(folder)):
            self.position, tensors = checkpoint
            learner.restore(tensors)
            self.group.from_leader(self._publish)  # a kill may have come between the checkpoint and the other files
        self.batches = self._plan()
        self.skipped = 0
        self.pending: list[tuple[torch.Tensor, Stretch]] = []  # the steps whose losses are still on the device
        self.board = TensorBoard(folder, self.position, enabled=self.group.leads)
        self.reported_at = -np.inf
        self.saved_at = self.position.seconds

    def _plan(self) -> list[tuple[int, np.ndarray]]:
        return plan_epoch(self.counts, self.recipe.uses, self._group, [self.recipe.seed, self.position.epoch])

    def _group(self, rows: np.ndarray) -> list[np.ndarray]:
        recipe = self.recipe
        if size := (recipe.batch_sentences or 0) * recipe.accumulate:
            return np.split(rows, range(size, len(rows), size))
        return (group_by_length if recipe.sorted_batches else in_order)(self.learner.pairs, rows, recipe.batch_tokens)

    def counted_progress(self, ahead: float = 0) -> float:
        """The share of the steps or epochs that is done, `ahead` steps from now."""
        recipe, position = self.recipe, self.position
        epochs = position.epoch + (position.batch + ahead) / len(self.batches)
        return max(epochs / (recipe.epochs or np.inf), (position.step + ahead) / (recipe.max_steps or np.inf))

    @property
    def budget(self) -> float:
        """The seconds for training. The whole command keeps to the limit, unless preparing took half of it."""
        seconds = 60 * (self.recipe.max_minutes or np.inf)
        return max(seconds - self.position.overhead - CLOSING_SECONDS, seconds / 2)

    def progress(self, ahead: float = 0) -> float:
        return max(self.counted_progress(ahead), self.position.seconds / self.budget)

    @property
    def exhausted(self) -> bool:
        return self.position.stale >= self.recipe.patience

    @property
    def is_over(self) -> bool:
        return self.progress() >= 1 or self.exhausted

    def run(self) -> int:
        """Train to the end and return 0; or save, and return the number of the signal that asked to stop."""
        position = self.position
        origin = time.monotonic() - position.seconds
        with _caught_signals() as caught, self.board, Progress(position, self.budget, self.group.leads) as display:
            if self.model.info.base and not position.history:  # the score to beat, and the weights to keep if none does
                self._validate(display)
                position.seconds = self.group.total((time.monotonic() - origin) * self.group.leads)[0]
            while not self.is_over:
                self._step()
                # The group must take every decision alike, so all go by the leader's clock and anyone's signal.
                position.seconds, stop = self.group.total((time.monotonic() - origin) * self.group.leads, any(caught))
                validate, save = self._validation_is_due(), stop or self._save_is_due()
                if (
                    validate
                    or save
                    or self.is_over
                    or self.group.device.type == "cpu"
                    or len(self.pending) >= LOOK_EVERY
                ):
                    display.add(*self._collect())
                    display.show(self.counted_progress())
                    self._report(display.seconds_left)
                if validate:
                    self._validate(display)
                elif save:
                    self.group.from_leader(self._save)
                if stop:
                    return caught[0] if caught else signal.SIGTERM
            if not position.history or position.history[-1]["step"] != position.step:
                self._validate(display)
        return 0

    def _learning_rate(self, ahead: float = 0) -> float:
        losses = [row["valid_loss"] for row in self.position.history]
        return self.recipe.learning_rate_at(self.progress(ahead), self.position.step, losses)

    def _step(self) -> None:
        position = self.position
        learning_rate = self._learning_rate(ahead=0.5)
        loss, tokens = self.learner.step(position.step, *self.batches[position.batch], learning_rate)
        position.step += 1
        self.pending.append((loss, Stretch(position.step, position.seconds, learning_rate, 0.0, tokens)))
        position.batch += 1
        if position.batch == len(self.batches):
            position.epoch, position.batch = position.epoch + 1, 0
            self.batches = self._plan()

    def _collect(self) -> tuple[float, int, int]:
        """Fetch the pending losses. Returns their sum, their tokens, and how many steps they were."""
        losses, steps = zip(*self.pending, strict=True)
        self.pending = []
        total, tokens = 0.0, 0
        for loss, step in zip(torch.stack(losses).tolist(), steps, strict=True):
            self.skipped = self.skipped + 1 if np.isnan(loss) else 0
            if self.skipped >= MAX_SKIPPED_STEPS:
                raise self._diverged()
            step = step._replace(tokens=0) if self.skipped else step._replace(loss_sum=loss)
            total += step.loss_sum
            tokens += step.tokens
            log_step(self.position, step)
            self.board.stepped()
        self.position.loss_sum += total
        self.position.tokens += tokens
        return total, tokens, len(losses)

    def _report(self, seconds_left: float | None) -> None:
        if seconds_left is not None and self.position.seconds >= self.reported_at + REPORT_SECONDS:
            self.reported_at = self.position.seconds
            with suppress(OSError):  # a full disk is for the next checkpoint to report
                write_tables(self.folder, self.position)
                note_seconds_left(self.folder, seconds_left)

    def _diverged(self) -> UserError:
        return UserError(
            f"Training diverged by step {self.position.step}: the loss is not finite, and nothing since the last "
            "checkpoint was saved. Start a new run with a lower --learning-rate."
        )

    def _validation_is_due(self) -> bool:
        position = self.position
        if self.recipe.keep_epochs and position.batch == 0:
            return True
        if self.recipe.validate_every:
            return position.step % self.recipe.validate_every == 0
        since = position.step - (position.history[-1]["step"] if position.history else 0)
        due = position.next_validation <= self.progress() < 1 and since >= MIN_STEPS_BETWEEN_VALIDATIONS
        return due and not self.recipe.keep_epochs

    def _save_is_due(self) -> bool:
        if self.recipe.save_every:
            return self.position.step % self.recipe.save_every == 0
        due = self.position.seconds >= self.saved_at + SAVE_SECONDS
        if due:
            self.saved_at = self.position.seconds
        return due

    def _validate(self, display: Progress) -> None:
        position = self.position
        scores = self.group.from_leader(self.validator)
        if not np.isfinite(scores.loss):
            raise self._diverged()
        earlier = [(row["valid_bleu"], -row["valid_loss"]) for row in position.history]
        if all((scores.mean_bleu, -scores.loss) > row for row in earlier):
            position.best_step = position.step
        improved = position.best_step == position.step or all(-scores.loss > loss for _, loss in earlier)
        position.stale = 0 if improved else position.stale + 1
        position.history.append(self._row(scores))
        position.loss_sum, position.tokens = 0.0, 0
        position.next_validation = (int(self.progress() * VALIDATIONS + 1e-9) + 1) / VALIDATIONS
        self.group.from_leader(self._save)
        self.board.validated()
        display.validated(position.history[-1], scores.bleu)

    def _row(self, scores: Scores) -> dict[str, float]:
        position = self.position
        seconds = position.seconds - 60 * (position.history[-1]["minutes"] if position.history else 0)
        return {
            "step": position.step,
            "epoch": position.epoch + position.batch / len(self.batches),
            "minutes": position.seconds / 60,
            "learning_rate": self._learning_rate(),
            "tokens_per_second": position.tokens / max(seconds, 1e-9),
            "train_loss": position.loss_sum / position.tokens if position.tokens else np.nan,
            "valid_loss": scores.loss,
            **({"valid_smoothed_kl": scores.smoothed_kl} if self.recipe.schedule == "noam" else {}),
            "valid_bleu": scores.mean_bleu,
            **{f"valid_bleu_{direction}": bleu for direction, bleu in scores.bleu.items()},
        }

    def _save(self) -> None:
        if not is_finite(self.model.transformer):
            raise self._diverged()
        save_checkpoint(self.folder, self.position, self.learner.state())
        self._publish()

    def _publish(self) -> None:
        """Write what follows from the checkpoint: the log, and the weights if they are the best so far."""
        position, info = self.position, self.model.info
        write_tables(self.folder, position)
        if not position.history:
            return
        best = next(row for row in position.history if row["step"] == position.best_step)
        info.validation_bleu = {str(direction): best[f"valid_bleu_{direction}"] for direction in info.directions}
        if position.best_step == position.step:
            save_model(self.model, self.folder)
        if self.recipe.keep_epochs and position.batch == 0:
            scores = {name: position.history[-1][f"valid_bleu_{name}"] for name in info.validation_bleu}
            (kept := self.folder / f"epoch-{position.epoch}").mkdir(exist_ok=True)
            save_model(self.model._replace(info=replace(info, validation_bleu=scores)), kept)


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM instead of dying, so that the loop can save between two steps."""
    caught: list[int] = []
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
