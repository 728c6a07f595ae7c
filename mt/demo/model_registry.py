"""The models and test sets that the page offers. Visitors name them by label, never by path."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mt.data.catalog import corpora_on_disk
from mt.data.readers import ReadOptions, read_pairs
from mt.data.store import TEST
from mt.errors import UserError
from mt.evaluation.testset import TestSet, read_test_set
from mt.languages import Direction
from mt.storage.info import BUNDLED, CONFIG, RUNS, ModelInfo, models_in
from mt.storage.lookup import OPUS_MT, find_model
from mt.translator import Translator

EXAMPLES = "built-in examples"
USUAL_ORDER = ["zh-en", "en-zh", "de-en", "en-de"]


class Offer(NamedTuple):
    name: str
    folder: Path
    info: ModelInfo

    def label(self, direction: Direction) -> str:
        notes = ["trial"] * self.info.trial + ["unfinished"] * bool(
            self.info.validation_bleu and not self.info.finished
        )
        notes += [
            f"validation BLEU {bleu:.1f}" for name, bleu in self.info.validation_bleu.items() if name == str(direction)
        ]
        return f"{self.name} ({', '.join(notes)})" if notes else self.name


class ModelRegistry:
    """A private registry follows `runs/` as it changes. A public one holds what the console listed at the start."""

    def __init__(self, named: list[str], public: bool, device: str | None) -> None:
        self.public, self.device = public, device
        self._bundled = [Offer("bundled", *item) for item in models_in(BUNDLED).items()]
        self._named = [offer for model in named for offer in self._offers_for(model)]
        self._fixed: dict[Direction, list[Offer]] = {}
        if public:
            defaults = {
                direction: [offers[0]] for direction, offers in self.offers().items() if offers[0].info.is_default
            }
            self._fixed = _by_direction(self._named) or defaults
        if not self.offers():
            raise UserError("There is no model to offer: train one, or name its folder with --model.")
        self._load = lru_cache(maxsize=8)(lambda direction, folder, _: Translator.load(direction, folder, device))
        self._loading = threading.Lock()

    def _offers_for(self, model: str) -> list[Offer]:
        if model == "bundled":
            return self._bundled
        folder = find_model(model)
        return [Offer(Path(model).resolve().name, folder, ModelInfo.read(folder))]

    def offers(self) -> dict[Direction, list[Offer]]:
        """For each direction, its models, the default first."""
        if self._fixed:
            return self._fixed
        runs = [Offer(folder.name, folder, info) for folder, info in models_in(RUNS).items()]
        return _by_direction(self._named + sorted(runs + self._bundled, key=lambda offer: not offer.info.is_default))

    def first_direction(self) -> Direction:
        """What the page opens on: the direction of the first model named, or of the newest run."""
        defaults = [offers[0] for offers in self.offers().values()]
        own = sorted(
            (o for o in defaults if o not in self._bundled and o.info.is_default), key=lambda o: o.info.finished or ""
        )
        return (self._named[:1] or own[-1:] or defaults)[0].info.directions[0]

    def direction(self, text: object) -> Direction:
        offered = {str(direction).lower(): direction for direction in self.offers()}
        if str(text).strip().lower() not in offered:
            raise UserError(f"No model here translates that direction: choose one of {', '.join(offered)}.")
        return offered[str(text).strip().lower()]

    def offer(self, direction: Direction, name: str | None = None) -> Offer:
        for offer in self.offers()[direction]:
            if name in (None, offer.name):
                return offer
        raise UserError(f"That model is not offered for {direction}: choose one from the list.")

    def choices(self, direction: Direction) -> list[tuple[str, str]]:
        on_request = [(f"OPUS-MT {direction} (300 MB, downloaded on first use)", name) for name in self._hub(direction)]
        return [(offer.label(direction), offer.name) for offer in self.offers()[direction]] + on_request

    def _hub(self, direction: Direction) -> list[str]:
        """Only the owner may start a download."""
        return [OPUS_MT[direction]] if direction in OPUS_MT and not self.public else []

    def folder(self, direction: Direction, name: str | None = None) -> Path:
        return find_model(name, direction) if name in self._hub(direction) else self.offer(direction, name).folder

    def translator(self, direction: Direction, name: str | None = None) -> Translator:
        folder = self.folder(direction, name)
        with self._loading:  # a run that is still training replaces its weights, and then its config
            return self._load(direction, folder, (folder / CONFIG).stat().st_mtime_ns)

    def test_sets(self, direction: Direction) -> dict[str, str]:
        """The label and the `--data` value of each test set on disk, then of the examples."""
        found = {}
        if not self.public:
            found = {
                f"{o.name}/{TEST}": str(o.folder / TEST)
                for o in self.offers()[direction]
                if (o.folder / TEST).is_file()
            }
            found |= {name: name for name in corpora_on_disk(direction)}
        return found | ({EXAMPLES: EXAMPLES} if examples(direction) else {})

    def without_paths(self, message: str) -> str:
        """A message that visitors may see."""
        for offers in self._fixed.values():
            for offer in offers:
                message = message.replace(str(offer.folder.resolve()), offer.name).replace(
                    str(offer.folder), offer.name
                )
        return message


def _by_direction(offers: list[Offer]) -> dict[Direction, list[Offer]]:
    found: dict[Direction, list[Offer]] = {}
    for offer in offers:
        for direction in offer.info.directions:
            others = found.setdefault(direction, [])
            if all(offer.folder.resolve() != other.folder.resolve() for other in others):
                taken = any(offer.name == other.name for other in others)
                others.append(offer._replace(name=f"{offer.name} #{len(others) + 1}") if taken else offer)
    return dict(sorted(found.items(), key=lambda item: [*USUAL_ORDER, str(item[0])].index(str(item[0]))))


@lru_cache
def examples(direction: Direction) -> list[tuple[str, str]]:
    if not set(direction) <= {"en", "de", "zh"}:
        return []
    return list(read_pairs((Path(__file__).with_name("examples.tsv"),), direction, ReadOptions("utf-8")))


def load_test_set(data: str, direction: Direction) -> TestSet:
    if data == EXAMPLES:
        return TestSet.of_pairs(EXAMPLES, direction, examples(direction))
    return read_test_set(data, direction, ReadOptions())
