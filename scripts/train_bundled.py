"""Train a bundled model with train.py, and pack it into the package. The model cards list the corpora.

python scripts/train_bundled.py train zh-en CORPORA FIRST    # further options go to train.py
python scripts/train_bundled.py train zh-en CORPORA RUN --first FIRST --cedict cedict_ts.u8 --max-minutes 120
python scripts/train_bundled.py pack zh-en CORPORA RUN

The second round goes on from the first, with more sources: back-translations, word lists and made-up pairs.
CORPORA has a folder for each pair, with train/NAME.tsv.gz for each source, valid.tsv, test-tatoeba.tsv and
test-ntrex.tsv; and the folders multi30k and wmt22.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from dated_pairs import dated
from made_pairs import Maker
from word_lists import Pair, from_cedict, from_cooccurrence

from mt import Translator
from mt.cli import main
from mt.data.catalog import data_folder
from mt.data.cleaning import Cleaner
from mt.data.fingerprints import SEEN, contains, fingerprints, load_seen
from mt.data.holdout import in_reserve
from mt.data.readers import ReadOptions, read_pairs
from mt.data.store import save_pairs
from mt.evaluation.comparison import Comparison
from mt.evaluation.testset import TestSet, assemble_test_set, read_test_set
from mt.languages import Direction
from mt.storage.card import write_card
from mt.storage.folder import load_model, save_model
from mt.storage.info import BUNDLED
from mt.text.quotes import CUSTOMARY
from mt.training.checkpoint import load_checkpoint
from mt.training.run import Run

FIRST_WEIGHTS: dict[str, dict[str, float]] = {  # how often an epoch uses each source; those not named, once
    "de-en": {"multi30k": 3, "tatoeba": 1.5},
    "zh-en": {"tatoeba": 3},
}
FIRST_STEPS = {"de-en": 8821, "zh-en": 9972}  # two epochs, or an hour and a half of one core
MADE_WEIGHTS = {"back-translated": (1.3, 0), "phrases": (10, 10), "copies": (1, 1), "dates": (1, 1)}
WEIGHTS: dict[str, dict[str, tuple[float, float]]] = {  # of the second round: into English, and out of it
    "de-en": {"tatoeba": (3, 3), "multi30k": (2, 2), "wmt-2009-2018": (1.5, 1.2), "xnli": (1, 1), "words": (2, 2)},
    "zh-en": {"tatoeba": (2, 2), "cedict": (2, 1), "cedict-synonyms": (2, 0)},
}
OTHER_WEIGHTS = (1, 0.7)
SECOND_ROUND = "--learning-rate", 3e-3, "--batch-tokens", 4800, "--patience", 20  # it gets worse before it gets better
NOTICE = "These weights are for non-commercial use only, because some of their training data is."
TERMS = {
    "3am": "3AM image captions (Ma et al. 2024); MIT",
    "back-translated": "English from Tatoeba (CC BY 2.0 FR), translated by the first round's model",
    "cedict": "CC-CEDICT (MDBG and its contributors); CC BY-SA 4.0",
    "cedict-synonyms": "CC-CEDICT, as above",
    "copies": "Pairs of the other sources, with a name or number changed or a stand-in added",
    "dates": "Pairs of the other sources, with a date or time put in",
    "multi30k": "Multi30k (Elliott et al. 2016); no licence stated, for research use",
    "news-commentary": "News Commentary (WMT); no licence stated",
    "phrases": "Greetings and set phrases, written by a language model for this project; MIT",
    "tatoeba": "Tatoeba's contributors; CC BY 2.0 FR",
    "ted": "TED talks, by TED's volunteer translators; TED uses CC BY-NC-ND",
    "tico19": "TICO-19; CC0",
    "un": "United Nations Parallel Corpus (Ziemski et al. 2016); the United Nations is the source",
    "wmt-2009-2018": "WMT news test sets, 2009 to 2018; no licence stated",
    "wmt-2017-2020": "WMT news test sets, 2017 to 2020; no licence stated",
    "words": "Word pairs that co-occur in the other sources",
    "xnli": "XNLI (Conneau et al. 2018); non-commercial",
}
CARD = """
## What it is good for

Short everyday sentences and descriptions of pictures. On news and technical text it gives the gist at best, and it
gets rare words and names wrong. For those, fine-tune it (`train.py --init bundled`), or use OPUS-MT
(`--model Helsinki-NLP/opus-mt-{direction}`), which learnt from many millions of pairs.

## Scores

Cased sacreBLEU with its 95% interval, and chrF, from `evaluate.py` with beam 4, on the weights as stored (8 bits).
"Seen" counts the rows whose source or reference is in the training data. The Tatoeba rows are a part of the Tatoeba
Challenge test set v2021-08-07 (Tiedemann 2020), and the validation set is another part. About a fifth of them are one
English word away from a training sentence, so they flatter; NTREX-128 (Federmann et al. 2022) does not.

| Direction | Test set | Rows | Seen | BLEU | chrF |
|---|---|---|---|---|---|
{rows}

## How it was made

Two rounds of both directions, on one CPU core: {first:,} steps on the published corpora, and then
{second[step]:,} steps or {second[epoch]:.1f} epochs with the sources and weights below. It never trained on a pair
that the catalog's `tatoeba` could hold out. `docs/bundled.md` in the repository describes the sources.

```
python scripts/train_bundled.py train {direction} CORPORA FIRST
python scripts/train_bundled.py train {direction} CORPORA RUN --first FIRST{cedict} --max-minutes {budget:g}
python scripts/train_bundled.py pack {direction} CORPORA RUN
```
"""


def train(
    direction: Direction, corpora: Path, run: Path, first: Path | None, cedict: Path | None, more: list[str]
) -> int:
    folder = corpora / str(direction)
    sources = sorted((folder / "train").glob("*.tsv.gz")) + [corpora / "multi30k"] * ("de" in direction)
    excluded = [_tatoeba_reserve(folder / "train" / "tatoeba.tsv.gz", direction), *sorted(folder.glob("test-*.tsv"))]
    if first:
        sources += _made_sources(direction, corpora, first, cedict)
        table = MADE_WEIGHTS | WEIGHTS[str(direction)]
        there, back = zip(*(table.get(_name(source.name), OTHER_WEIGHTS) for source in sources), strict=True)
        options = ["--init", first, "--weights", *there, "--reverse-weights", *back, *SECOND_ROUND]
    else:
        weights = (FIRST_WEIGHTS[str(direction)].get(_name(source.name), 1) for source in sources)
        options = ["--weights", *weights, "--max-steps", FIRST_STEPS[str(direction)]]
    arguments = [
        *("--direction", direction, "--both-directions", "--output", run, "--valid", folder / "valid.tsv"),
        *("--data", *sources, "--exclude", *excluded, "--dropout", 0.1, *options, *more),
    ]
    return main([str(argument) for argument in arguments], command="train")


def _name(file: str) -> str:
    return file.partition(".")[0]


def _made_sources(direction: Direction, corpora: Path, first: Path, cedict: Path | None) -> list[Path]:
    """Made once, and kept beside the first round's model."""
    if not (folder := first / "made").exists():
        with tempfile.TemporaryDirectory(dir=first) as partial:
            for name, pairs in _make(direction, corpora, first, cedict).items():
                save_pairs(Path(partial, f"{name}.jsonl"), list(compress(pairs, ~_reserved(pairs))), direction)
            Path(partial).rename(folder)
    return sorted(folder.iterdir(), reverse=True)  # of two equal pairs, train.py keeps the earlier source's


def _make(direction: Direction, corpora: Path, first: Path, cedict: Path | None) -> dict[str, list[Pair]]:
    files, seen = sorted(corpora.glob(f"{direction}/train/*.tsv.gz")), load_seen(first)
    if seen is None:
        sys.exit(f"{first} has no {SEEN}: name the run of the first round.")
    pairs = [pair for file in files for pair in Cleaner(direction)(read_pairs((file,), direction))]
    known = [contains(seen, fingerprints((pair[side] for pair in pairs), direction[side])) for side in (0, 1)]
    pairs = list(compress(pairs, known[0] & known[1]))  # a variant of a held-out pair would give it away
    maker = Maker(direction, pairs)
    made = {"phrases": maker.phrases(), "copies": maker.copies(), "dates": dated(pairs, direction.source)}
    if direction.source == "de":
        made["words"] = from_cooccurrence(pairs)
    elif cedict:
        made["cedict"], made["cedict-synonyms"] = from_cedict(cedict, pairs)
    else:
        sys.exit("Name CC-CEDICT's text file with --cedict: https://www.mdbg.net/chinese/dictionary?page=cc-cedict")
    other = Direction.parse(next(name for name in WEIGHTS if name != str(direction)))
    english = sorted({text for _, text in read_pairs((corpora / f"{other}/train/tatoeba.tsv.gz",), other)})
    english = list(compress(english, ~contains(seen, fingerprints(english, "en"))))
    outputs = Translator.load(direction.reverse, first).translate(english)
    return made | {"back-translated": list(zip(outputs, english, strict=True))}


def _reserved(pairs: list[Pair]) -> np.ndarray:
    """Which pairs the catalog's `tatoeba` could hold out, from whichever release of Tatoeba."""
    low, high = in_reserve(fingerprints((english for _, english in pairs), "en"))
    return low | high


def _tatoeba_reserve(path: Path, direction: Direction) -> Path:
    pairs = list(read_pairs((path,), direction))
    reserve = data_folder() / f"tatoeba-reserve.{direction}.jsonl"
    reserve.parent.mkdir(parents=True, exist_ok=True)
    save_pairs(reserve, list(compress(pairs, _reserved(pairs))), direction)
    return reserve


def pack(direction: Direction, corpora: Path, run: Path) -> None:
    """Store the run's weights quantised, and write a card with the scores of what is stored."""
    folder = BUNDLED / str(direction)
    folder.mkdir(parents=True, exist_ok=True)
    model = load_model(run, torch.device("cpu"))
    record = Run.read(run)
    model.info.notice, model.info.base = NOTICE, None
    model.info.marks |= {
        language: CUSTOMARY[language] for language in direction if language in CUSTOMARY
    }  # it saw both
    del model.info.data[len(record.options["data"]) :]  # the first round's sources, which are among the second's
    for source in model.info.data:
        source["name"] = _name(source["name"])
        source["terms"] = TERMS[source["name"]]
    save_model(model, folder, quantised=True)
    shutil.copyfile(run / SEEN, folder / SEEN)

    rows = []
    for way in model.info.directions:
        for test in _test_sets(corpora, direction, way):
            comparison = Comparison(test)
            comparison.add_model("bundled", folder, beam_size=4)
            facts = comparison.systems[0].facts
            scores = f"{facts['bleu']:.1f} ± {facts['bleu_interval']:.1f} | {facts['chrf']:.1f}"
            rows.append(f"| {way} | {test.name} | {len(test):,} | {facts['seen_in_training']} | {scores} |")
    first, second = FIRST_STEPS[str(direction)], load_checkpoint(run)[0].history[-1]  # type: ignore[index]
    settings = {"budget": record.recipe["max_minutes"], "cedict": " --cedict cedict_ts.u8" * ("zh" in direction)}
    write_card(
        folder,
        model,
        "from mt import Translator\n\n" + f'outputs = Translator.load("{direction}").translate(sentences)',
        more=CARD.format(rows="\n".join(rows), direction=direction, first=first, second=second, **settings),
    )


def _test_sets(corpora: Path, pair: Direction, direction: Direction) -> Iterator[TestSet]:
    files = {"Tatoeba": f"{pair}/test-tatoeba.tsv", "NTREX news": f"{pair}/test-ntrex.tsv"}
    files |= {"Multi30k test2016": "multi30k/test_2016_flickr"} if "de" in pair else {}
    for name, file in files.items():
        yield replace(read_test_set(str(corpora / file), direction, ReadOptions()), name=name)
    sources, reference = (
        corpora / "wmt22" / f"{direction}.{kind}" for kind in (f"src.{direction.source}", f"ref.A.{direction.target}")
    )
    if sources.exists():
        yield replace(
            assemble_test_set(direction, ReadOptions(), None, sources, [reference]), name="WMT22, reference A"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["train", "pack"])
    parser.add_argument("direction", choices=list(WEIGHTS))
    parser.add_argument("corpora", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--first", type=Path, help="the first round's model, which makes this the second")
    parser.add_argument("--cedict", type=Path, help="CC-CEDICT's text file, for the second round of zh-en")
    known, others = parser.parse_known_args()
    if known.step == "pack":
        pack(Direction.parse(known.direction), known.corpora, known.run)
    else:
        sys.exit(train(Direction.parse(known.direction), known.corpora, known.run, known.first, known.cedict, others))
