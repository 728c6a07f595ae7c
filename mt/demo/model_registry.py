"""The models that the page and the API offer. Visitors choose them by name, never by path."""

import tempfile
import threading
import time
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from mt.console import say
from mt.demo.offers import Offer, copy_model, read_offer, stamp
from mt.errors import UserError, damaged
from mt.languages import Direction
from mt.storage.info import BUNDLED, CONFIG, RUNS, models_in
from mt.storage.lookup import OPUS_MT, find_model
from mt.translator import Translator

USUAL_ORDER = ["zh-en", "en-zh", "de-en", "en-de"]
OPUS_NAME = "OPUS-MT"
RESCAN_SECONDS = 1

Offers = dict[Direction, list[Offer]]


class NamedTranslator(NamedTuple):
    name: str
    translator: Translator


class ModelRegistry:
    """A private registry follows `runs/` as it changes, and leaves out the runs that are damaged.

    A public one serves its own copies of the models that it started with, so that no other weights can take their
    place, whatever happens to their folders.
    """

    def __init__(self, named: list[str], public: bool, device: str | None) -> None:
        self.public, self.device = public, device
        self.originals: dict[Path, Path] = {}  # the folder that each copy was made from
        self._bundled = [Offer("bundled", folder, info.directions, info) for folder, info in models_in(BUNDLED).items()]
        self._named = [offer for model in named for offer in self._offers_for(model)]
        self._checked: dict[Path, tuple[object, Offer | UserError]] = {}  # by folder: its stamp, and the outcome
        self._api_defaults: dict[Direction, NamedTranslator] = {}
        self._load = lru_cache(maxsize=8)(self._new_translator)
        self._in_memory: WeakValueDictionary[tuple[Direction, Path, object], Translator] = WeakValueDictionary()
        self._loading = threading.Lock()
        self.rescan()
        if public:
            self._offers = self._copies(_by_direction(self._named) or self._defaults())
        if not self._offers:
            raise UserError("There is no model to offer: train one, or name its folder with --model.")

    def _offers_for(self, model: str) -> list[Offer]:
        if model == "bundled":
            return self._bundled
        return [read_offer(Path(model).resolve().name, find_model(model))]

    def _defaults(self) -> Offers:
        """Each direction's default, once it has proved to load."""
        for direction, offers in self._offers.items():
            for offer in (offer for offer in offers if offer.is_default):
                if self._loads(direction, offer):
                    break
        return {direction: offers[:1] for direction, offers in self._offers.items() if offers[0].is_default}

    def _copies(self, offered: Offers) -> Offers:
        self._temporary = tempfile.TemporaryDirectory(prefix="shared-models-", ignore_cleanup_errors=True)
        copies: dict[Path, Path] = {}
        for folder in dict.fromkeys(offer.folder for offers in offered.values() for offer in offers):
            copies[folder] = copy_model(folder, Path(self._temporary.name, str(len(copies))))
        self.originals = {copy: folder for folder, copy in copies.items()}
        return {
            direction: [offer._replace(folder=copies[offer.folder]) for offer in offers]
            for direction, offers in offered.items()
        }

    def rescan(self) -> None:
        named = [offer for old in self._named if (offer := self._current(old.name, old.folder))]
        folders = [config.parent for config in sorted(RUNS.glob(f"*/{CONFIG}"))]
        runs = [offer for folder in folders if (offer := self._current(folder.name, folder))]
        runs.sort(key=lambda offer: offer.finished, reverse=True)
        others = sorted(runs + self._bundled, key=lambda offer: not offer.is_default)
        self._offers, self._scanned = _by_direction(named + others), time.monotonic()

    def _current(self, name: str, folder: Path) -> Offer | None:
        """None if the folder is gone or damaged. It is read again only when it has changed."""
        if not (folder / CONFIG).is_file():
            return None
        current = stamp(folder)
        if folder not in self._checked or self._checked[folder][0] != current:
            try:
                self._checked[folder] = (current, read_offer(name, folder))
            except (UserError, OSError) as error:
                self._leave_out(folder, error)
        _, outcome = self._checked[folder]
        return outcome._replace(name=name) if isinstance(outcome, Offer) else None

    def _leave_out(self, folder: Path, error: Exception) -> None:
        problem = UserError(f"{folder.name} is left out. {error}")
        self._checked[folder] = (stamp(folder), problem)
        if not self.originals:
            say(str(problem))

    def problems(self) -> list[str]:
        """Which runs are left out, and why. Only the owner is told."""
        found = [(folder, outcome) for folder, (_, outcome) in list(self._checked.items()) if not self.public]
        return [str(outcome) for folder, outcome in found if isinstance(outcome, UserError) and folder.exists()]

    def offers(self) -> Offers:
        """For each direction, its models, the default first."""
        if not self.public and time.monotonic() - self._scanned > RESCAN_SECONDS:
            self.rescan()
        return self._offers

    def first_direction(self) -> Direction:
        """What the page opens on: the direction of the first model named, or of the newest run."""
        offered = self.offers()
        named = [direction for offer in self._named for direction in offer.directions if direction in offered]
        defaults = [offers[0] for offers in offered.values()]
        runs = [offer for offer in defaults if offer.name != "bundled" and offer.is_default]
        newest = max(runs, key=lambda offer: offer.finished, default=defaults[0])
        return named[0] if named else newest.directions[0]

    def direction(self, text: object) -> Direction:
        offered = {str(direction).lower(): direction for direction in self.offers()}
        if str(text).strip().lower() not in offered:
            raise UserError(f"No model here translates that direction: choose one of {', '.join(offered)}.")
        return offered[str(text).strip().lower()]

    def offer(self, direction: Direction, name: str | None = None) -> Offer:
        for offer in self.offers().get(direction, []):
            if name in (None, offer.name):
                return offer
        raise UserError(f"That model is not offered for {direction}: choose one from the list.")

    def labels(self, direction: Direction) -> dict[str, str]:
        """The label of each model that can be chosen, by its name, the default first."""
        labels = {offer.name: offer.label(direction) for offer in self.offers().get(direction, [])}
        if self._offers_opus(direction):
            labels[OPUS_NAME] = f"{OPUS_NAME} (300 MB, downloaded on first use)"
        return labels

    def _offers_opus(self, direction: Direction) -> bool:
        return direction in OPUS_MT and not self.public  # only the owner may start a download

    def model(self, direction: Direction, name: str | None = None) -> Path | str:
        """What `Translator.load` takes for this model."""
        if name == OPUS_NAME and self._offers_opus(direction):
            return OPUS_MT[direction]
        return self.offer(direction, name).folder

    def translator(self, direction: Direction, name: str | None = None) -> Translator:
        """The model as it now is on disk: a run that is still training replaces its weights."""
        model = self.model(direction, name)
        folder = model if isinstance(model, Path) else find_model(model, direction)
        try:
            with self._loading:
                return self._load(direction, folder, stamp(folder))
        except (ValueError, LookupError, OSError) as error:  # a config can be well formed and still make no sense
            problem = error if isinstance(error, UserError) else damaged(folder)
            if folder in self._checked and folder.exists() and not self.originals:
                self._leave_out(folder, problem)
                self.rescan()
            raise problem from None

    def _new_translator(self, direction: Direction, folder: Path, version: object) -> Translator:
        other_way = self._in_memory.get((direction.reverse, folder, version))
        if other_way and other_way.folder:  # in our own format, and so with one set of weights for both directions
            return other_way.reversed()
        self._in_memory[direction, folder, version] = translator = Translator.load(direction, folder, self.device)
        return translator

    def _loads(self, direction: Direction, offer: Offer) -> bool:
        try:
            self.translator(direction, offer.name)
        except UserError:
            return False
        return True

    def api_default(self, direction: Direction) -> NamedTranslator:
        """The model that the APIs use when none is asked for. Once chosen, its weights stay while the server runs."""
        if direction not in self._api_defaults:
            usable = (offer.name for offer in self.offers().get(direction, []) if self._loads(direction, offer))
            name = next(usable, None) or self.offer(direction).name
            self._api_defaults.setdefault(direction, NamedTranslator(name, self.translator(direction, name)))
        return self._api_defaults[direction]

    def without_paths(self, message: str) -> str:
        """A message that visitors may see."""
        if self.public:
            for offer in (offer for offers in self._offers.values() for offer in offers):
                message = message.replace(str(offer.folder), offer.name)
        return message


def _by_direction(offers: list[Offer]) -> Offers:
    found: Offers = {}
    for offer in offers:
        for direction in offer.directions:
            others = found.setdefault(direction, [])
            if all(offer.folder.resolve() != other.folder.resolve() for other in others):
                taken = any(offer.name == other.name for other in others)
                others.append(offer._replace(name=f"{offer.name} #{len(others) + 1}") if taken else offer)
    return dict(sorted(found.items(), key=lambda item: [*USUAL_ORDER, str(item[0])].index(str(item[0]))))
