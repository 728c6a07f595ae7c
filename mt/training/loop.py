"""The training loop: when to step, validate, save and stop."""

import signal
import time
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from mt.data.store import Store
from mt.errors import UserError
from mt.storage.folder import Model, is_finite, save_model
from mt.storage.info import ModelInfo
from mt.training.checkpoint import Position, Stretch, load_checkpoint, save_checkpoint
from mt.training.learner import Learner
from mt.training.progress import Progress
from mt.training.records import TensorBoard, log_step, write_tables
from mt.training.run import finished_at, note_seconds_left
from mt.training.schedule import COMPARED_PAIRS, epoch_batches, training_seconds
from mt.training.signals import caught_signals
from mt.training.validation import Scores, Validator

VALIDATIONS = 20  # in a whole run, but no closer together than:
MIN_STEPS_BETWEEN_VALIDATIONS = 50
MOST_VALIDATING = 0.05  # as a share of a run that its time limit will end
SAVE_SECONDS = 120
REPORT_SECONDS = 10  # between writes of the tables and the time left, which the page reads
LOOK_EVERY = 20  # steps: to fetch a loss is to wait for the GPU
MAX_SKIPPED_STEPS = 10  # in a row, for a loss that is not finite


class Loop:
    def __init__(self, folder: Path, model: Model, store: Store, learner: Learner, overhead: float) -> None:
        self.folder = folder
        self.model = model
        self.store = store
        self.learner = learner
        self.recipe, self.group = learner.recipe, learner.group
        self.validator = Validator(model, store.valid, self.recipe.exact)
        self.position = Position(overhead=overhead, next_validation=1 / VALIDATIONS)
        if checkpoint := self.group.from_leader(lambda: load_checkpoint(folder)):
            self.position, tensors = checkpoint
            learner.restore(tensors)
        self.batches = epoch_batches(store, self.recipe, self.position.epoch)
        if self._next_validation() < self.position.next_validation:  # only a higher limit sets the progress back
            self._extend()
        self.skipped = 0
        self.pending: list[tuple[torch.Tensor, Stretch]] = []  # the steps whose losses are still on the device
        self.board = TensorBoard(folder, self.position)
        self.saved_at = self.position.seconds
        self.reported_at = -np.inf

    def _extend(self) -> None:
        """The learning rate is about to jump back up, and scores to fall for a while. So patience starts afresh."""
        self.position.next_validation = self._next_validation()
        self.position.extended_at = self.position.step
        self.position.stale = 0

    def counted_progress(self, ahead: float = 0) -> float:
        """The share of the steps or epochs that is done, `ahead` steps from now."""
        recipe, position = self.recipe, self.position
        epochs = position.epoch + (position.batch + ahead) / len(self.batches)
        return max(epochs / (recipe.epochs or np.inf), (position.step + ahead) / (recipe.max_steps or np.inf))

    @property
    def budget(self) -> float:
        """The seconds for training. The last validation and the comparison, which translates twice, come after."""
        compared = min(1, COMPARED_PAIRS / len(self.validator.sides[0]))
        closing = self.position.validation_seconds * (1 + 2 * compared)
        if self.model.info.base:  # limiting what it forgets takes a few small translations, and one more validation
            closing += 3 * self.position.validation_seconds
        return training_seconds(self.recipe, self.position.overhead + closing)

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
        if position.step or position.history:
            self.group.from_leader(self._reopen)
        with (
            caught_signals() as caught,
            self.board if self.group.leads else nullcontext(),
            Progress(position, self.group.leads) as display,
        ):
            if self.model.info.base and not position.history:  # the score to beat, and the weights to keep if none does
                self._validate(display)
                position.seconds = self.group.leaders_value(time.monotonic() - origin)
            while not self.is_over:
                self._step()
                # The group must take every decision alike, so all go by the leader's clock and anyone's signal.
                seconds = time.monotonic() - origin if self.group.leads else 0.0
                position.seconds, stop = self.group.total(seconds, any(caught))
                validate = self._validation_is_due()
                save = stop or self._save_is_due()
                look = self.group.device.type == "cpu" or len(self.pending) >= LOOK_EVERY
                if look or validate or save or self.is_over:
                    display.add(*self._collect())
                    display.show(self.counted_progress(), self.budget)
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

    def _reopen(self) -> None:
        """A run that trains on is unfinished again. And a kill may have come between the checkpoint and other files."""
        if finished_at(self.folder):
            replace(ModelInfo.read(self.folder), finished=None, weak=False).write(self.folder)
        self._publish()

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
            self.batches = epoch_batches(self.store, self.recipe, position.epoch)

    def _collect(self) -> tuple[float, int]:
        """Fetch the pending losses. Returns their sum and their tokens."""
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
        return total, tokens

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
        return due and not self.recipe.keep_epochs and self._has_time_to_validate()

    def _has_time_to_validate(self) -> bool:
        position = self.position
        if self.counted_progress() >= position.seconds / self.budget:  # it is not time that will end this run
            return True
        last = 60 * position.history[-1]["minutes"] if position.history else 0.0
        # A first validation can be far slower than the rest, and must not put off the next for the whole run.
        gap = min(position.validation_seconds / MOST_VALIDATING, max(60, self.budget / 4))
        return last + gap <= position.seconds <= self.budget - gap / 2  # the run's end brings one anyway

    def _next_validation(self) -> float:
        return (int(self.progress() * VALIDATIONS + 1e-9) + 1) / VALIDATIONS

    def _save_is_due(self) -> bool:
        if self.recipe.save_every:
            return self.position.step % self.recipe.save_every == 0
        due = self.position.seconds >= self.saved_at + SAVE_SECONDS
        if due:
            self.saved_at = self.position.seconds
        return due

    def _validate(self, display: Progress) -> None:
        position = self.position
        began = time.monotonic()
        scores = self.group.from_leader(self.validator)
        if not np.isfinite(scores.loss):
            raise self._diverged()
        if self.progress() < 1:  # once a run is over, a new budget must not start it again
            position.validation_seconds = self.group.leaders_value(time.monotonic() - began)
        if _is_best(scores, position.history):
            position.best_step = position.step
        rivals = [row for row in position.history if row["step"] > position.extended_at or not position.extended_at]
        improved = _is_best(scores, rivals) or all(scores.loss < row["valid_loss"] for row in rivals)
        position.stale = 0 if improved else position.stale + 1
        position.history.append(self._row(scores))
        position.loss_sum, position.tokens = 0.0, 0
        position.next_validation = self._next_validation()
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


def _is_best(scores: Scores, rows: list[dict[str, float]]) -> bool:
    """By BLEU, and where that is equal, by loss."""
    return all((scores.mean_bleu, -scores.loss) > (row["valid_bleu"], -row["valid_loss"]) for row in rows)
