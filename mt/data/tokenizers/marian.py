"""The tokenizer of a Marian model such as OPUS-MT: SentencePiece for each language, and ids from a separate list."""

import json
from collections.abc import Sequence

import sentencepiece

from mt.data.tokenizers.base import Side, Tokenizer

VOCABULARY = "vocabulary.json"
MODELS = ("source.spm", "target.spm")
UNKNOWN, END, PAD = "<unk>", "</s>", "<pad>"


class MarianSide(Side):
    """One language's pieces. SentencePiece only cuts the text: its own ids are not the model's."""

    def __init__(self, serialised: bytes, vocabulary: list[str], prefix: list[str]) -> None:
        self.serialised, self.processor = serialised, sentencepiece.SentencePieceProcessor(model_proto=serialised)
        self.vocabulary, self.prefix = vocabulary, prefix
        self.ids = {piece: index for index, piece in enumerate(vocabulary)}
        self.blank_ids = [self.ids[piece] for piece in ("▁", UNKNOWN) if piece in self.ids]
        self._silent = {self.ids[piece] for piece in (UNKNOWN, END, PAD, *prefix) if piece in self.ids}

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        unknown, cut = self.ids[UNKNOWN], self.processor.encode(list(sentences), out_type=str)
        return [[self.ids.get(piece, unknown) for piece in (*self.prefix, *pieces, END)] for pieces in cut]

    def decode(self, ids: Sequence[int]) -> str:
        pieces = [self.vocabulary[index] for index in ids if index not in self._silent]
        return self.processor.decode_pieces(pieces).replace("▁", " ").strip()  # a piece it does not know keeps its mark


class MarianTokenizer(Tokenizer):
    def __init__(self, models: Sequence[bytes], languages: Sequence[str], pieces: list[list[str]], prefix: list[str]):
        """`pieces` has one list if the languages share their ids. A `prefix` says which language to write."""
        self.description = {"languages": list(languages), "pieces": pieces, "prefix": prefix}
        self.source, self.target = MarianSide(models[0], pieces[0], prefix), MarianSide(models[1], pieces[-1], [])
        self.sides = dict(zip(languages, (self.source, self.target), strict=True))

    def files(self) -> dict[str, bytes]:
        models = dict(zip(MODELS, (self.source.serialised, self.target.serialised), strict=True))
        return models | {VOCABULARY: json.dumps(self.description, ensure_ascii=False).encode()}
