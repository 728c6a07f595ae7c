"""Training: its options, the recipe, the loop, and the run folder."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mt.console import say
from mt.errors import UserError
from mt.languages import Direction
from mt.training.options import check_together, settings_from
from mt.training.presets import with_recipe
from mt.training.run import claim


class Stopped(KeyboardInterrupt):
    """A signal stopped the run after it had saved."""

    def __init__(self, signal: int, folder: Path | None) -> None:
        super().__init__(f"To continue, train with output={str(folder)!r} and resume=True.")
        self.signal, self.folder = signal, folder


def train(direction: str | Direction, **options: Any) -> Path | None:
    """Train a translator, and return the run's folder. The options are those of train.py, with `_` for `-`:

        run = mt.train("de-en", data="my.csv", output="runs/a", layers=(2, 1), heads=8, epochs=1)

    With `prepare_only=True`, it returns the token store's folder. Under torchrun, only the first process gets a folder.
    """
    started = time.monotonic()
    direction, settings = Direction.parse(str(direction)), settings_from(options)
    output = Path(settings.pop("output")).expanduser() if "output" in settings else None
    resume, prepare_only = settings.pop("resume", False), settings.pop("prepare_only", False)
    device, processes = settings.pop("device", None), settings.pop("processes", 1)
    if processes > 1 and "RANK" in os.environ:
        raise UserError("torchrun has already started the processes: leave out --processes.")
    if not resume:  # otherwise they are checked together with the run's own
        settings = with_recipe(settings)
        check_together(settings)
    if prepare_only:
        from mt.training.start import load_base, prepare_for

        return prepare_for(direction, settings, load_base(direction, settings), say).folder

    leads = os.getenv("RANK", "0") == "0"
    with ExitStack() as stack:
        # The run is on disk before the slow imports, so that --resume finds it however early it was killed.
        own = stack.enter_context(claim(direction, settings, output, resume)) if leads else None
        from mt.devices import training_devices
        from mt.training.distributed import process_group
        from mt.training.session import train_run

        device_choices = training_devices(device)
        group = stack.enter_context(process_group(device_choices[0], processes, direction))
        run = group.from_leader(lambda: own)
        assert run
        try:
            signal = train_run(run, group, device_choices, started)
        except (OSError, KeyboardInterrupt) as error:
            if run.data_key or isinstance(error, KeyboardInterrupt):
                error.add_note(f"The run is whole as it was last saved: continue with --output {run.folder} --resume")
            raise
    folder = run.folder if leads else None
    if signal:
        raise Stopped(signal, folder)
    return folder
