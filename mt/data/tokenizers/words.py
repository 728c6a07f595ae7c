"""The tutorials' tokenizers, for the reference recipes. Both lose the spacing, which rules then put back."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from mt.data.tokenizers.base import END_ID, UNKNOWN_ID, Side, Tokenizer
from mt.errors import UserError
from mt.languages import HAN

WORDS, WORD_PIECES = "words.json", "word-pieces.json"
SPECIAL = ["<blank>", "<unk>", "</s>", "<s>"]
MINIMUM_FREQUENCY = 2
BERT = "google-bert/bert-base-chinese"
_WIDE = f"[{HAN}\u3000-\u303f\uff00-\uffef“”]"
_NO_SPACE = re.compile(
    rf" (?=[.,!?;:%)\]]|{_WIDE}|n't\b|' ?(?:s|t|d|m|ll|re|ve)\b)|(?:(?<=[(\[$#])|(?<={_WIDE})) "
    r"|(?<=') (?=(?:s|t|d|m|ll|re|ve)\b)|(?<=\w) (?=- \w)|(?<=\w -) (?=\w)|(?<=\d [.,:]) (?=\d)"
)


def join_words(words: Sequence[str]) -> str:
    return re.sub(r'" ([^"]*) "', r'"\1"', _NO_SPACE.sub("", " ".join(words)))


@cache
def _splitter(language: str) -> Callable[[str], list[str]]:
    try:
        import spacy
    except ModuleNotFoundError:
        raise UserError("The word vocabularies of --recipe annotated need spaCy: pip install spacy") from None
    try:
        rules = spacy.blank(language.partition("-")[0]).tokenizer
    except ImportError as error:
        raise UserError(f"spaCy has no tokenizer installed for '{language}': leave out --recipe.") from error
    return lambda sentence: [token.text for token in rules(sentence)]


class WordSide(Side):
    blank_ids = (UNKNOWN_ID,)

    def __init__(self, language: str, words: list[str]) -> None:
        self.split, self.vocabulary = _splitter(language), SPECIAL + words
        self.ids = {word: index for index, word in enumerate(words, len(SPECIAL))}

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        return [[*(self.ids.get(word, UNKNOWN_ID) for word in self.split(text)), END_ID] for text in sentences]

    def decode(self, ids: Sequence[int]) -> str:
        return join_words([self.vocabulary[index] for index in ids if index >= len(SPECIAL)])


class Words(Tokenizer):
    """A vocabulary of whole words for each language, as spaCy's rules cut them."""

    def __init__(self, words: dict[str, list[str]]) -> None:
        self.words, self.sides = words, {language: WordSide(language, words[language]) for language in words}

    @classmethod
    def learn(cls, sentences: dict[str, Sequence[str]], most: int) -> "Words":
        words = {}
        for language, texts in sentences.items():
            counts = Counter(word for text in texts for word in _splitter(language)(text))
            words[language] = [word for word, n in counts.most_common(most - len(SPECIAL)) if n >= MINIMUM_FREQUENCY]
        return cls(words)

    def start_id(self, language: str) -> int:
        return SPECIAL.index("<s>")

    def files(self) -> dict[str, bytes]:
        return {WORDS: json.dumps(self.words, ensure_ascii=False).encode()}


class WordPieces(Side, Tokenizer):
    """Chinese BERT's pieces, for both languages. They have no capitals, so output gets sentence case."""

    def __init__(self, languages: list[str], definition: dict[str, Any]) -> None:
        import tokenizers

        self.description = {"languages": languages, "definition": definition}
        kind: Any = tokenizers.Tokenizer
        self.backend = kind.from_str(json.dumps(definition))
        self.vocabulary = [self.backend.id_to_token(index) for index in range(self.backend.get_vocab_size())]
        self.end_id, self.blank_ids = self.backend.token_to_id("[SEP]"), [self.backend.token_to_id("[UNK]")]
        self.sides = dict.fromkeys(languages, self)

    @classmethod
    def fetch(cls, languages: Sequence[str]) -> "WordPieces":
        from transformers import AutoTokenizer

        try:
            theirs: Any = AutoTokenizer.from_pretrained(BERT)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot fetch the tokenizer of {BERT}: check the connection, or set HF_ENDPOINT."
            ) from error
        return cls(list(languages), json.loads(theirs.backend_tokenizer.to_str()))

    def start_id(self, language: str) -> int:
        return self.backend.token_to_id(f"[unused{1 + sorted(self.sides).index(language)}]")

    def files(self) -> dict[str, bytes]:
        return {WORD_PIECES: json.dumps(self.description, ensure_ascii=False).encode()}

    def encode(self, sentences: Sequence[str]) -> list[list[int]]:
        lowered = [re.sub("[“”]", '"', sentence.lower()) for sentence in sentences]  # it has no curly quotes either
        return [[*row.ids, self.end_id] for row in self.backend.encode_batch(lowered, add_special_tokens=False)]

    def decode(self, ids: Sequence[int]) -> str:
        pieces = " ".join(self.vocabulary[index] for index in ids if index not in self.blank_ids)
        text = join_words(pieces.replace(" ##", "").removeprefix("##").split())
        return re.sub(r"""(?:^|[.!?]"? )"?[a-z]|\bi\b(?!\.e)""", lambda start: start[0].upper(), text)
