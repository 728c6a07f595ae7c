"""Subwords that give back exactly the text that went in: cased, spaces kept, bytes for unseen characters."""

import io
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

import sentencepiece

TOKENIZER = "tokenizer.model"
PAD_ID, UNKNOWN_ID, END_ID = 0, 1, 2  # SentencePiece insists on an unknown piece; byte fallback leaves it unused


class Tokenizer:
    def __init__(self, serialised: bytes) -> None:
        self.serialised = serialised
        self.processor = sentencepiece.SentencePieceProcessor(model_proto=serialised)

    @classmethod
    def learn(cls, sentences: Iterable[str], languages: Sequence[str], vocab_size: int) -> "Tokenizer":
        """Learn one vocabulary for both languages. A small text gives fewer pieces than asked for."""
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
            unk_id=UNKNOWN_ID,
            eos_id=END_ID,
            bos_id=-1,
            control_symbols=[_start_piece(language) for language in sorted(languages)],
            num_threads=os.cpu_count() or 1,
            minloglevel=2,
        )
        return cls(model.getvalue())

    def __len__(self) -> int:
        return self.processor.vocab_size()

    def side(self, language: str) -> "Tokenizer":
        """The tokenizer for text in this language. Ours serves both."""
        return self

    def files(self) -> dict[str, bytes]:
        return {TOKENIZER: self.serialised}

    @cached_property
    def vocabulary(self) -> list[str]:
        return self.processor.id_to_piece(list(range(len(self))))

    def start_id(self, language: str) -> int:
        """The token that tells the decoder to write this language."""
        return self.processor.piece_to_id(_start_piece(language))

    @property
    def blank_ids(self) -> list[int]:
        """The pieces that write only a space."""
        return [self.processor.piece_to_id(piece) for piece in ("▁", "<0x20>")]

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        """The ids of each sentence, with the end token. Text that spells a special token stays text."""
        return self.processor.encode(list(sentences), add_eos=True)

    def pieces(self, sentence: str) -> list[str]:
        """The text of each id but the end token. A character in several byte pieces goes to the last of them."""
        ids = self.encode([sentence])[0][:-1]
        written = [self.decode(ids[:count]).rstrip("\ufffd") for count in range(len(ids) + 1)]
        return [after[len(before) :] for before, after in pairwise(written)]

    def rarity(self, word: str) -> tuple[int, int]:
        """Sorts common words first: they have fewer pieces, and pieces that were merged earlier."""
        (ids,) = self.encode([word])
        return len(ids), sum(ids)

    def decode(self, ids: Sequence[int]) -> str:
        return self.processor.decode(list(ids))


def _start_piece(language: str) -> str:
    return f"<2{language}>"
