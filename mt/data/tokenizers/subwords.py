"""Subwords that give back exactly the text that went in: cased, spaces kept, bytes for unseen characters."""

import io
import os
from collections.abc import Iterable, Sequence

import sentencepiece

from mt.data.tokenizers.base import END_ID, PAD_ID, UNKNOWN_ID, Side, Tokenizer

TOKENIZER = "tokenizer.model"


class Subwords(Side, Tokenizer):
    """One vocabulary for both languages."""

    def __init__(self, serialised: bytes) -> None:
        self.serialised = serialised
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=serialised)
        self.vocabulary = self.processor.id_to_piece(list(range(self.processor.vocab_size())))
        self.blank_ids = [self.processor.piece_to_id(piece) for piece in ("▁", "<0x20>")]

    @classmethod
    def learn(cls, sentences: Iterable[str], languages: Sequence[str], vocab_size: int) -> "Subwords":
        """A small text gives fewer pieces than asked for."""
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sentences),
            model_writer=model,
            model_type="bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,
            byte_fallback=True,
            character_coverage=0.9999,
            normalization_rule_name="identity",  # the default, NFKC, turns Chinese punctuation into ASCII
            remove_extra_whitespaces=False,
            split_digits=True,  # digit by digit, a number is easy to copy
            pad_id=PAD_ID,
            unk_id=UNKNOWN_ID,  # SentencePiece insists on one; byte fallback leaves it unused
            eos_id=END_ID,
            bos_id=-1,
            control_symbols=[_start_piece(language) for language in sorted(languages)],
            num_threads=os.cpu_count() or 1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def texts(self) -> dict[int, str]:
        """What each piece writes, by its id; without the special pieces and the bytes."""
        kinds = (self.processor.is_control, self.processor.is_unknown, self.processor.is_byte)
        ordinary = (index for index in range(len(self)) if not any(is_kind(index) for is_kind in kinds))
        return {index: self.vocabulary[index].replace("▁", " ") for index in ordinary}

    def side(self, language: str) -> Side:
        return self

    def files(self) -> dict[str, bytes]:
        return {TOKENIZER: self.serialised}

    def start_id(self, language: str) -> int:
        return self.processor.piece_to_id(_start_piece(language))

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        return self.processor.encode(list(sentences), add_eos=True, num_threads=-1 if len(sentences) > 200 else 1)

    def decode(self, ids: Sequence[int]) -> str:
        return self.processor.decode(list(ids))


def _start_piece(language: str) -> str:
    return f"<2{language}>"
