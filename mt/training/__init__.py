"""Training: recipes, the loop, its optimisers and the run folder."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mt.console import say
from mt.languages import Direction
from mt.training.presets import with_recipe
from mt.training.run import claim


class Stopped(SystemExit):
    """A signal stopped the run after it had saved."""

    code: int

    def __init__(self, signal: int, folder: Path | None) -> None:
        super().__init__(128 + signal)
        self.folder = folder


def train(
    direction: Direction, output: Path | None = None, resume: bool = False, device: str | None = None, **options: Any
) -> Path | None:
    """Train, and return the run's folder (under torchrun, only in the leading process).

    `options` are fields of `DataSettings` and `Recipe`, and `init` and `recipe`.
    """
    started, options = time.monotonic(), options if resume else with_recipe(options)
    with ExitStack() as stack:
        # The run is on disk before the slow imports, so that --resume finds it however early it was killed.
        own = stack.enter_context(claim(direction, options, output, resume)) if os.getenv("RANK", "0") == "0" else None
        from mt.devices import pick_device
        from mt.training.distributed import ProcessGroup
        from mt.training.session import train_run

        group = stack.enter_context(ProcessGroup(pick_device(device)))
        run = group.from_leader(lambda: own)
        assert run
        try:
            signal = train_run(run, group, started)
        except (OSError, KeyboardInterrupt) as error:
            if run.data_key or isinstance(error, KeyboardInterrupt):
                error.add_note(f"The run is whole as it was last saved: continue with --output {run.folder} --resume")
            raise
    folder = run.folder if own else None
    if signal:
        raise Stopped(signal, folder)
    return folder


def prepare_only(direction: Direction, **options: Any) -> Path:
    """Make the token store that these options train from. As `--data`, it needs neither the corpus nor its readers."""
    from mt.training.start import load_base, prepare_for

    options = with_recipe(options)
    return prepare_for(direction, options, load_base(direction, options), say).folder
