"""Tokenizers: our subwords, those of imported Marian models, and the two of the reference recipes."""

import json
from pathlib import Path

from mt.data.tokenizers import marian, subwords, words
from mt.data.tokenizers.base import Tokenizer
from mt.files import write_bytes


def save_tokenizer(tokenizer: Tokenizer, folder: Path) -> None:
    for name, content in tokenizer.files().items():
        write_bytes(folder / name, content)


def tokenizer_file(folder: Path) -> Path:
    """The file that says which kind of tokenizer the folder has."""
    others = (folder / name for name in (marian.VOCABULARY, words.WORDS, words.WORD_PIECES))
    return next((path for path in others if path.exists()), folder / subwords.TOKENIZER)


def load_tokenizer(folder: Path) -> Tokenizer:
    path = tokenizer_file(folder)
    if path.name == subwords.TOKENIZER:
        return subwords.Subwords(path.read_bytes())
    description = json.loads(path.read_bytes())
    if path.name == marian.VOCABULARY:
        return marian.MarianTokenizer([(folder / name).read_bytes() for name in marian.MODELS], **description)
    return words.Words(description) if path.name == words.WORDS else words.WordPieces(**description)
