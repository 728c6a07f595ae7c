"""From `--data` to a token store, prepared once for the same content and settings."""

import hashlib
import json
import shutil
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from filelock import FileLock

from mt.console import progress_bar, say
from mt.data.catalog import Corpus, Rows, data_folder, default_corpus, find_corpus
from mt.data.download import sha256_of
from mt.data.fingerprints import save_seen
from mt.data.inspection import Inspection, inspect
from mt.data.pool import Pool
from mt.data.readers import Part, ReadOptions
from mt.data.store import LENGTHS, MANIFEST, MAX_VOCAB_SIZE, TEST, TOKEN_TYPE, TOKENS, VALID, Store, save_pairs
from mt.data.tokenizers import Tokenizer, save_tokenizer
from mt.data.tokenizers.subwords import Subwords
from mt.data.tokenizers.words import WordPieces, Words
from mt.errors import UserError
from mt.files import write_json
from mt.languages import Direction

STORE_VERSION = 1  # part of the cache key: raise it when the same input would give another store
TOKENIZER_SAMPLE = 150_000  # pairs
TOKENIZERS = {"subwords": Subwords, "words": Words, "bert": WordPieces}
NOTES_SHOWN = 20  # for each source
BYTES_FOR_A_PIECE = 400  # of text, for each piece longer than a character


@dataclass(frozen=True)
class DataSettings:
    data: tuple[str, ...] = ()
    valid: str | None = None
    exclude: tuple[str, ...] = ()
    limit: int | None = None
    clean: bool = True
    tokenizer: str = "subwords"
    vocab_size: int | None = None
    max_length: int = 256  # tokens in a sentence
    encoding: str | None = None
    columns: tuple[str, str] | None = None


def prepare(
    direction: Direction, settings: DataSettings, tokenizer: Tokenizer | None = None, resumed_key: str | None = None
) -> Store:
    """Without a `tokenizer`, one is learnt from the training pairs. A run that resumes gives its store's key."""
    if tokenizer and len(tokenizer) > MAX_VOCAB_SIZE:
        raise UserError(f"That model has more than {MAX_VOCAB_SIZE:,} pieces, too many to train: choose another.")
    if len(settings.data) == 1 and (Path(settings.data[0]) / MANIFEST).is_file():
        return _open_prepared(direction, settings, tokenizer)
    if model := next((name for name in settings.data if (Path(name) / "model.safetensors").is_file()), None):
        raise UserError(f"{model} is a model, not data: to train on from it, name it with --init.")
    corpora = [find_corpus(name, direction) for name in settings.data or [default_corpus(direction)]]
    if empty := next((corpus for corpus in corpora if not corpus.train), None):
        raise UserError(f"{empty.name} has no training file: add one with 'train' in its name, or name a file.")
    valid = _validation_rows(settings.valid, direction) if settings.valid else None
    others = [find_corpus(name, direction) for name in settings.exclude]
    excluded = [rows for corpus in others for rows in corpus.train + corpus.valid + corpus.test]
    key = _key(direction, settings, corpora, [valid or [], excluded], tokenizer)
    options = ReadOptions(settings.encoding, settings.columns)
    is_settled = key == resumed_key  # a run that began on the text as it is must go on with that
    inspections = {} if is_settled else _inspect(direction, options, settings.clean, corpora, valid or [], excluded)
    repairs = {part: found.repairs for part, found in inspections.items() if found.repairs}
    if repairs:
        key = hashlib.sha256(f"{key} repaired".encode()).hexdigest()
    names = " ".join(corpus.name for corpus in corpora)  # they are in the store's report, though not in its data
    folder = data_folder() / "prepared" / f"{direction}-{hashlib.sha256(ascii((key, names)).encode()).hexdigest()[:16]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / MANIFEST).exists():  # written last, so anything else here is from an interrupted attempt
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                strict = settings.clean and not is_settled
                with Pool(folder, direction, options, settings.clean, settings.limit, repairs, strict) as pool:
                    # Fine-tuning is judged on its first source alone: any others are there against forgetting.
                    pool.fill(corpora, 1 if tokenizer else len(corpora), valid, excluded)
                    _build(folder, key, pool, settings, tokenizer)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    store = Store(folder)
    for report, corpus in zip(store.sources, corpora, strict=True):
        files = corpus.train + corpus.valid + corpus.test[:1] + (valid or [] if corpus is corpora[0] else [])
        notes = [note for rows in files if rows.part in inspections for note in inspections[rows.part].notes]
        report.notes = list(dict.fromkeys(notes))[:NOTES_SHOWN] + report.notes
    return store


def _inspect(
    direction: Direction,
    options: ReadOptions,
    clean: bool,
    corpora: list[Corpus],
    valid: list[Rows],
    excluded: list[Rows],
) -> dict[Part, Inspection]:
    used = [rows.part for corpus in corpora for rows in corpus.train + corpus.valid + corpus.test]
    used += [rows.part for rows in valid]
    parts = dict.fromkeys(used + [rows.part for rows in excluded])
    inspections = {part: inspect(part, direction, options, clean) for part in parts}
    if fault := next(filter(None, (inspections[part].fault for part in used)), None):
        raise UserError(
            f"Cannot train, since {fault}: check the header and --direction, or use --columns or --no-clean."
        )
    return inspections


def _open_prepared(direction: Direction, settings: DataSettings, tokenizer: Tokenizer | None) -> Store:
    store = Store(Path(settings.data[0]))
    if store.direction != direction:
        raise UserError(f"{store.folder} was prepared for {store.direction}: use that direction, or prepare again.")
    if settings.tokenizer == "subwords" and settings != DataSettings(settings.data):
        raise UserError(f"{store.folder} is already prepared: leave out the options for reading and cleaning data.")
    kind = TOKENIZERS[settings.tokenizer]
    if store.tokenizer.files() != tokenizer.files() if tokenizer else type(store.tokenizer) is not kind:
        raise UserError(
            f"{store.folder} was prepared for another tokenizer: prepare it with the same --init or --recipe."
        )
    return store


def _validation_rows(name: str, direction: Direction) -> list[Rows]:
    corpus = find_corpus(name, direction)
    if not (corpus.undivided or corpus.valid):
        raise UserError(f"{name} has no validation file: give --valid a file, or leave it out to hold some pairs out.")
    return corpus.train if corpus.undivided else corpus.valid


def _key(
    direction: Direction,
    settings: DataSettings,
    corpora: list[Corpus],
    others: list[list[Rows]],
    tokenizer: Tokenizer | None,
) -> str:
    """A hash of everything that the store depends on. Where the files lie is no part of it."""
    groups = [group for corpus in corpora for group in (corpus.train, corpus.valid, corpus.test)] + others
    content = [[([sha256_of(path) for path in rows.part], rows.start, rows.stop) for rows in group] for group in groups]
    sources = [corpus.split_by_hash for corpus in corpora]
    options = asdict(replace(settings, data=(), valid=None, exclude=()))
    if settings.tokenizer == "subwords":  # the usual kind goes unnamed: stored runs hold these keys
        del options["tokenizer"]
    description = json.dumps([STORE_VERSION, direction, sources, content, options]).encode()
    return hashlib.sha256(b"".join([description, *(tokenizer.files().values() if tokenizer else ())])).hexdigest()


def _build(folder: Path, key: str, pool: Pool, settings: DataSettings, tokenizer: Tokenizer | None) -> None:
    tokenizer = tokenizer or _learn_tokenizer(pool, settings.tokenizer, settings.vocab_size)
    pieces = _write_tokens(pool, tokenizer, settings.max_length, folder)
    pool.require_training_pairs()
    save_seen(pool.hashes[pool.kept], folder)
    save_pairs(folder / VALID, pool.valid, pool.direction)
    if pool.test:
        save_pairs(folder / TEST, pool.test, pool.direction)
    save_tokenizer(tokenizer, folder)
    sources = [asdict(report) for report in pool.reports()]
    for source in sources:
        if not source["notes"]:
            del source["notes"]
    manifest = {"key": key, "direction": str(pool.direction), "cleaned": settings.clean, "trial": bool(settings.limit)}
    write_json(folder / MANIFEST, manifest | {"sources": sources, "pieces": pieces})


def _learn_tokenizer(pool: Pool, kind: str, vocab_size: int | None) -> Tokenizer:
    if kind == "bert":
        return WordPieces.fetch(pool.direction)
    rows = np.flatnonzero(pool.kept)
    sample = np.zeros_like(pool.kept)
    sample[np.random.default_rng(0).permutation(rows)[:TOKENIZER_SAMPLE]] = True
    sentences = [sentence for _, chunk in pool.chunks(sample) for sentence in chunk]
    if kind == "words":
        return Words.learn(
            {name: sentences[n::2] for n, name in enumerate(pool.direction)}, vocab_size or MAX_VOCAB_SIZE
        )
    needed = len(set(chain.from_iterable(sentences))) + 262  # the characters, the 256 bytes and the special pieces
    if vocab_size is None:  # a piece needs to occur often to be learnt well
        usual = 8000 if len(rows) < 100_000 else 12_000 if len(rows) < 10**6 else 16_000
        affordable = needed + sum(len(sentence.encode()) for sentence in sentences) // BYTES_FOR_A_PIECE
        vocab_size = min(affordable, max(usual, needed + 1000), MAX_VOCAB_SIZE)
    say(f"Learning a tokenizer from {len(sentences) // 2:,} pairs")
    try:
        return Subwords.learn(sentences, pool.direction, vocab_size)
    except (RuntimeError, ValueError) as error:
        if vocab_size < needed:
            raise UserError(f"--vocab-size {vocab_size} cannot hold this text's characters: use {needed}.") from error
        raise UserError("The training data has no text to learn from: check the files that --data names.") from error


def _write_tokens(pool: Pool, tokenizer: Tokenizer, max_length: int, folder: Path) -> list[list[int]]:
    """Encode the kept pairs, and return the ids that occur on each side."""
    occurs = np.zeros((2, len(tokenizer)), dtype=bool)
    too_long = np.zeros_like(pool.kept)
    bar = progress_bar(desc="Tokenising", total=int(pool.kept.sum()), unit=" pairs", unit_scale=True)
    with bar, (folder / TOKENS).open("wb") as tokens_file, (folder / LENGTHS).open("wb") as lengths_file:
        for rows, sentences in pool.chunks(pool.kept):
            sides = (tokenizer.side(language).encode(sentences[n::2]) for n, language in enumerate(pool.direction))
            encoded = list(chain.from_iterable(zip(*sides, strict=True)))
            lengths = np.array([len(ids) for ids in encoded]).reshape(-1, 2)
            fits = lengths.max(1) <= max_length
            too_long[rows] = ~fits
            tokens = np.fromiter(chain.from_iterable(encoded), TOKEN_TYPE)[fits.repeat(lengths.sum(1))]
            occurs[np.tile([0, 1], fits.sum()).repeat(lengths[fits].ravel()), tokens] = True
            tokens_file.write(tokens.tobytes())
            lengths_file.write(lengths[fits].astype(TOKEN_TYPE).tobytes())
            bar.update(len(rows))
    pool.drop(too_long, "too long")
    return [np.flatnonzero(side).tolist() for side in occurs]
