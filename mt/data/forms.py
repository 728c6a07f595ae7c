"""Text that another toolkit has prepared: cut into pieces, tokenised or lower-cased. Models and BLEU expect none of it.

A form is recognised in a whole column or file, never in a single sentence.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mt.languages import HAN, KANA, is_unspaced

SAMPLE_ROWS = 1000
FEWEST_ROWS = 3  # that must show a form
CERTAIN, DOUBTFUL = 0.8, 0.2  # the shares of rows from which a form is undone, and from which it is mentioned
FEWEST_LOWER_CASE_ROWS = 10

_CJK = f"{HAN}{KANA}\u3001-\u303f\uff01-\uff5e“”‘’"
_CJK_LETTER = re.compile(f"[{HAN}{KANA}]")
_WORD_GAP = re.compile(f"(?<=[{HAN}{KANA}]) (?=[{HAN}{KANA}])")
_CJK_SPACE = re.compile(f"(?<=[{_CJK}]) +|(?<! ) +(?=[{_CJK}])")
_ESCAPES = {"&apos;": "'", "&quot;": '"', "&lt;": "<", "&gt;": ">", "&#124;": "|", "&#91;": "[", "&#93;": "]"}
_ESCAPES |= {" @-@ ": "-", " @,@ ": ",", " @.@ ": ".", "&amp;": "&"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_SPECIAL_TOKENS = re.compile(r"</?s>|<(?:pad|[bes]os)>|\[(?:CLS|SEP|PAD)\]", re.IGNORECASE)
_IN_QUOTES = re.compile(r"""(?<!\w)(["']) ((?:(?! \1).){0,1000}+) \1""")
# The spaces that a tokeniser puts in: in any language, and besides those in particular ones.
_ADDED_SPACES = {
    "": r" (?=(?:[.,!?:;)\]}]+|…)(?: |$))|(?<=[(\[{¿¡„‚]) ",
    "de": r"| (?=[“‘])|(?<=\w) (?=['’] s\b)|(?<=\w ['’]) (?=s\b)",
    "en": r"| (?=n['’]t\b|['’] ?(?:s|t|d|m|re|ve|ll)\b|%|”)|(?<= ['’]) (?=(?:s|t|d|m|re|ve|ll)\b)|(?<=[$£“]) ",
    "fr": r"|(?<=\w['’]) ",
    "it": r"|(?<=\w['’]) ",
}


class Form(NamedTuple):
    name: str  # as in "Undid ..."
    share: Callable[[Sequence[str], str], float]  # of the rows that show it, for text in this language
    undo: Callable[[str, str], str]


def _share(shows: Sequence[bool]) -> float:
    return sum(shows) / len(shows) if sum(shows) >= FEWEST_ROWS else 0.0


def _share_of_special(texts: Sequence[str], _: str) -> float:
    return _share([bool(_SPECIAL_TOKENS.search(text)) for text in texts])


def _share_of_bpe(texts: Sequence[str], _: str) -> float:
    """Only rare words are cut, and nothing else writes this mark, so a few rows prove it."""
    marked = sum(bool(re.search(r"[^\s@]@@ \S", text)) for text in texts)
    return float(marked > 0 and 50 * marked >= len(texts))


def _share_of_pieces(texts: Sequence[str], _: str) -> float:
    return sum(text.lstrip().startswith("▁") for text in texts) / len(texts)


def _share_of_word_gaps(texts: Sequence[str], language: str) -> float:
    """A word has one or two characters. Subtitles have spaces too, in place of commas, but far fewer."""
    if not is_unspaced(language):
        return 0.0
    counts = [(len(_WORD_GAP.findall(text)), len(_CJK_LETTER.findall(text))) for text in texts]
    return _share([gaps >= 2 and 4 * gaps >= letters for gaps, letters in counts if letters >= 5])


def _share_of_tokenised(texts: Sequence[str], language: str) -> float:
    """Of the rows with a comma or a final full stop, those that have a space before every one."""
    if is_unspaced(language):
        return 0.0
    spaces = [re.findall(r"(?<=[\w)])( ?)(?:, |\.(?: &\w+;| \W){0,3}\s*$)", text) for text in texts]
    return _share([all(found) for found in spaces if found])


def _detokenise(text: str, language: str) -> str:
    text = _ESCAPE.sub(lambda match: _ESCAPES[match[0]], text)
    text = re.sub(_ADDED_SPACES[""] + _ADDED_SPACES.get(language, ""), "", text)
    for _ in range(2):  # a quotation may hold another
        text = _IN_QUOTES.sub(r"\1\2\1", text)
    return text


def _join_words(text: str, _: str) -> str:
    """Spaces stay between Latin words, which are taken for English."""
    return _CJK_SPACE.sub("", _detokenise(text, "en"))


# In the order in which they are undone, which is the reverse of how they were applied.
FORMS = (
    Form("special tokens such as </s>", _share_of_special, lambda text, _: _SPECIAL_TOKENS.sub("", text).strip()),
    Form("BPE's @@ marks", _share_of_bpe, lambda text, _: re.sub(r"@@(?: |$)", "", text)),
    Form("SentencePiece's ▁ marks", _share_of_pieces, lambda text, _: text.replace(" ", "").replace("▁", " ").strip()),
    Form("word segmentation (spaces between words)", _share_of_word_gaps, _join_words),
    Form("Moses-style tokenisation", _share_of_tokenised, _detokenise),
)


@dataclass(frozen=True)
class Repair:
    """What a column or file needs, to be ordinary text."""

    language: str
    undone: tuple[Form, ...] = ()
    left: tuple[Form, ...] = ()  # in too few rows for us to be sure

    def __call__(self, text: str) -> str:
        for form in self.undone:
            text = form.undo(text, self.language)
        return text

    def notes(self, where: str, is_applied: bool = True) -> list[str]:
        verb = "Undid" if is_applied else "Kept"
        notes = [f"{verb} {form.name} in {where}." for form in self.undone]
        return notes + [f"Kept {form.name} in some rows of {where}: too few to be sure of." for form in self.left]


def find_repair(texts: Sequence[str], language: str) -> Repair:
    sample = [text for text in texts[:: 1 + len(texts) // SAMPLE_ROWS] if text.strip()]
    undone, left = [], []
    for form in FORMS if sample else ():
        share = form.share(sample, language)
        if share >= CERTAIN:
            undone.append(form)
            sample = [form.undo(text, language) for text in sample]
        elif share >= DOUBTFUL:
            left.append(form)
    return Repair(language, tuple(undone), tuple(left))


def is_lower_cased(texts: Sequence[str]) -> bool:
    """Whether sentences in a script with capitals have next to none."""
    sentences = [text for text in texts if text != text.upper() and len(text.split()) >= 3]
    with_capitals = sum(text != text.lower() for text in sentences)
    is_cased_script = 2 * len(sentences) > len(texts)
    return is_cased_script and len(sentences) >= FEWEST_LOWER_CASE_ROWS and 100 * with_capitals <= len(sentences)
