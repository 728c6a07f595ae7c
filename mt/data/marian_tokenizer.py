"""The tokenizer of a Marian model such as OPUS-MT: SentencePiece for each language, and ids from a separate list."""

import json
from collections.abc import Sequence
from pathlib import Path

from mt.data.tokenizer import TOKENIZER, Tokenizer
from mt.files import write_bytes

VOCABULARY = "vocabulary.json"
MODELS = ("source.spm", "target.spm")
UNKNOWN, END, PAD = "<unk>", "</s>", "<pad>"


class MarianSide(Tokenizer):
    """One language's pieces. SentencePiece only cuts the text: its own ids are not the model's."""

    def __init__(self, serialised: bytes, vocabulary: list[str], prefix: list[str]) -> None:
        super().__init__(serialised)
        self.vocabulary, self.prefix = vocabulary, prefix
        self.ids = {piece: index for index, piece in enumerate(vocabulary)}
        self._silent = {self.ids[piece] for piece in (UNKNOWN, END, PAD, *prefix) if piece in self.ids}

    def __len__(self) -> int:
        return len(self.vocabulary)

    @property
    def blank_ids(self) -> list[int]:
        return [self.ids[piece] for piece in ("▁", UNKNOWN) if piece in self.ids]

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        unknown, cut = self.ids[UNKNOWN], self.processor.encode(list(sentences), out_type=str)
        return [[self.ids.get(piece, unknown) for piece in (*self.prefix, *pieces, END)] for pieces in cut]

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [self.vocabulary[index] for index in ids if index not in self._silent]
        return self.processor.decode_pieces(pieces).replace("▁", " ").strip()  # a piece it does not know keeps its mark


class MarianTokenizer:
    def __init__(self, models: Sequence[bytes], languages: Sequence[str], pieces: list[list[str]], prefix: list[str]):
        """`pieces` has one list if the languages share their ids. A `prefix` says which language to write."""
        self.description = {"languages": list(languages), "pieces": pieces, "prefix": prefix}
        self.source, self.target = MarianSide(models[0], pieces[0], prefix), MarianSide(models[1], pieces[-1], [])
        self._sides = dict(zip(languages, (self.source, self.target), strict=True))

    def __len__(self) -> int:
        return max(len(self.source), len(self.target))

    def side(self, language: str) -> MarianSide:
        return self._sides[language]

    def files(self) -> dict[str, bytes]:
        models = dict(zip(MODELS, (self.source.serialised, self.target.serialised), strict=True))
        return models | {VOCABULARY: json.dumps(self.description, ensure_ascii=False).encode()}


AnyTokenizer = Tokenizer | MarianTokenizer


def save_tokenizer(tokenizer: AnyTokenizer, folder: Path) -> None:
    for name, content in tokenizer.files().items():
        write_bytes(folder / name, content)


def load_tokenizer(folder: Path) -> AnyTokenizer:
    if not (folder / VOCABULARY).exists():
        return Tokenizer((folder / TOKENIZER).read_bytes())
    models = [(folder / name).read_bytes() for name in MODELS]
    return MarianTokenizer(models, **json.loads((folder / VOCABULARY).read_bytes()))
