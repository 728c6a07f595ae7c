"""Hard-wrapped paragraphs: telling them from lines that stand alone, joining their lines, and wrapping a translation.

Joining two sentences of a corpus would misalign it, so lines are joined only on evidence. A wrapped line is full, in
that the next word would not have fitted; most lines around it are full too; and some sentence runs on over a break.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from mt.languages import HAN, KANA, is_unspaced

NARROWEST, WIDEST = 20, 160  # columns, between which people wrap text
FULL = 0.8  # of the widest line nearby: text from a PDF has proportional letters
FULL_CHINESE = 0.95  # its characters are all of one width, and a line may end after any of them
NEARBY = 10  # lines before and after
SHORT_TEXT = 20  # lines. A longer run without a blank line may be a corpus, and needs more evidence
FEW_LINES = 8  # between blank lines, this many may also have been broken by hand, at any width

_WIDE = re.compile(f"[{HAN}{KANA}\u3000-\u303f\uff00-\uff60]")
_ENDS_SENTENCE = re.compile(r"[.!?…:。！？：؟।][\"'“”’»«)）\]」』*_]{0,3}$")
_ABBREVIATION = re.compile(r"\b(?:Mrs?|Ms|Dr|Prof|St|Nr|bzw|ca|e\.g|i\.e|z|z\. ?B|(?:am|de[mnr]|vom|zum) \d\d?)\.$")
_NEEDS_MORE = re.compile(  # words that no sentence or title ends with
    r"(?:\b(?:the|an?|of|and|or|to|as|at|in|into|for|than|with|from|by|my|your|our|their|de[mnrs]|die|das|k?eine[mnrs]?|und|oder|von|als|im|für"
    r"|zu[mr]|am)|\b(?:de[mnrs]|die|das|k?eine?[mnrs]?|im|am|zu[mr]) [a-zäöüß]+e[mnrs]?|[^\W\d]-)$"
)
_SENTENCE_STARTS = re.compile(r"[a-zäöüß]{2}[.!?] [A-ZÄÖÜ]")
_AFTER_CLAUSE = re.compile(f"[，；,;～—]$|[{HAN}] [{HAN}]")  # subtitles have a space in place of a comma
_OPENER = re.compile(  # words that have a capital only at the start of a sentence
    r"(?:The|This|That|There|It|He|She|We|They|You|What|How|Why|But|And|If|Der|Die|Das|Ich|Er|Es|Wir|Was|Aber|Und)\b"
    r"(?!\.|-| [A-Z]\w+ [A-Z])"
)
_UNBREAKABLE = re.compile(
    rf"[“‘（《「]*(?:[{HAN}{KANA}]|(?:`[^`]{{1,200}}`|<[^<>]{{1,200}}>|\{{[^{{}}]{{1,200}}\}}|[^ {HAN}{KANA}])+)"
    r"[，。、；：！？”’）》」%]*(?: (?:[-*+#>]+|\d{1,3}[.)])(?= ))* *"  # no line may begin like an item of a list
)


class Row(NamedTuple):
    """A line, as wrapping sees it."""

    text: str  # without its indentation and marks
    width: int  # with them, in columns: a Chinese character takes two
    length: int  # and in characters, by which many programs wrap Chinese
    follows: bool  # whether its marks and indentation let it continue the line above
    hangs: bool  # whether it is indented under an item of a list


def width_of(text: str) -> int:
    return len(text) if text.isascii() else len(text) + len(_WIDE.findall(text))


def ends_sentence(text: str) -> bool:
    return bool(_ENDS_SENTENCE.search(text[-4:])) and not _ABBREVIATION.search(text, max(0, len(text) - 8))


def find_paragraphs(rows: Sequence[Row], language: str) -> Iterator[range]:
    """The wrapped paragraphs among lines that have no blank line between them."""
    breaks = range(len(rows) - 1)  # break n comes after row n
    is_open = [rows[at + 1].follows and not ends_sentence(rows[at].text) for at in breaks]
    if not any(is_open):
        return
    is_full = [rows[at + 1].follows and _is_full(rows, at) for at in breaks]
    is_short = len(rows) <= SHORT_TEXT

    def is_in_wrapped_text(at: int) -> bool:
        nearby = [other for other in breaks[max(0, at - NEARBY) : at + NEARBY + 1] if rows[other + 1].follows]
        wrapped = sum(is_open[other] and is_full[other] for other in nearby)
        ragged = sum(is_open[other] and not is_full[other] for other in nearby)
        return wrapped >= (0.3 if is_short else 0.5) * len(nearby) and ragged <= (0.5 if is_short else 0.2) * wrapped

    def is_joined(at: int) -> bool:
        if is_open[at] and _OPENER.match(rows[at + 1].text):  # after a title
            return False
        if is_full[at] and is_in_wrapped_text(at):
            return True
        is_by_hand = len(rows) <= FEW_LINES and is_open[at] and _is_broken_by_hand(rows[at].text, rows[at + 1].text)
        return is_by_hand and rows[at].width <= WIDEST

    first = 0
    for at in range(len(rows)):
        if at in breaks and is_joined(at):
            continue
        if at > first and _is_paragraph(rows[first : at + 1], language, len(rows)):
            yield range(first, at + 1)
        first = at + 1


def _is_full(rows: Sequence[Row], at: int) -> bool:
    row, nearby = rows[at], rows[max(0, at - NEARBY) : at + NEARBY + 1]
    widest, longest = max(other.width for other in nearby), max(other.length for other in nearby)
    room = len(next(_UNBREAKABLE.finditer(rows[at + 1].text))[0].strip()) + 1
    full = FULL_CHINESE if row.width > row.length else FULL
    return NARROWEST <= widest <= WIDEST and (row.width + room > full * widest or row.length + room > full * longest)


def _is_broken_by_hand(text: str, following: str) -> bool:
    """But "Dear Ms Weber," ends its line, though a German letter goes on in lower case."""
    return text.count(" ") >= 2 and text[-1] not in ",;" and (following[0].islower() or _needs_more(text))


def _needs_more(text: str) -> bool:
    return bool(_NEEDS_MORE.search(text, max(0, len(text) - 40)))


def _is_paragraph(rows: Sequence[Row], language: str, lines_in_run: int) -> bool:
    """Whether it starts and ends as prose does, and some sentence plainly runs on from one line to the next."""
    texts, is_short = [row.text for row in rows], lines_in_run <= SHORT_TEXT
    open_breaks = [(text, row) for text, row in zip(texts, rows[1:], strict=False) if not ends_sentence(text)]
    if any(row.hangs for _, row in open_breaks):
        return True
    is_closed = ends_sentence(texts[-1])
    if is_unspaced(language):
        if all(_AFTER_CLAUSE.search(text) for text, _ in open_breaks):  # these lines can be translated as they are
            return False
        narrowest = 24 if is_short else 36  # a file of subtitles has many short lines of nearly one length
        return is_closed and rows[0].width >= narrowest
    if texts[0][0].islower() and not (is_closed and is_short):
        return False
    signs = sum(
        row.text[0].islower() or _needs_more(text) or bool(_SENTENCE_STARTS.search(text)) for text, row in open_breaks
    )
    if is_short and is_closed and len(texts[-2]) >= max(40, 2.5 * len(texts[-1])) and not ends_sentence(texts[-2]):
        return True  # no title is so much longer than its text
    if is_closed:
        return signs > 0
    # Short lines in lower case with no full stop at their end are more often a list or a poem.
    is_like_list = lines_in_run > 2 and any(row.width < NARROWEST and not _needs_more(row.text) for row in rows[:-1])
    return is_short and not is_like_list and 0 < signs == len(open_breaks)


def unwrap_lines(texts: Sequence[str], language: str, is_word: Callable[[str], bool]) -> str:
    joined = [texts[0]]
    for text in texts[1:]:
        before = joined[-1]
        if before[-1] in "-\u00ad\u2010" and before[-2:-1].isalnum():
            if re.match(r"(?:und|oder|bzw|sowie|and|or)\b", text):  # Ein- und Ausgang
                joined.append(" ")
            elif before[-1] == "\u00ad" or _is_hyphenated(before[:-1], text, language, is_word):
                joined[-1] = before[:-1]
        elif not (is_unspaced(language) and not (before[-1] + text[0]).isascii()):
            joined.append(" ")
        joined.append(text)
    return "".join(joined)


def _is_hyphenated(before: str, after: str, language: str, is_word: Callable[[str], bool]) -> bool:
    """Whether the hyphen only splits a word, as in "con-tract". In "well-known" and "E-Mail" it belongs to the word."""
    head, tail = re.split(r"[^\w-]", before)[-1], re.split(r"[^\w-]", after, maxsplit=1)[0]
    if not (head.isalpha() and tail.isalpha() and (tail[0].islower() or (head + tail).isupper())):
        return False
    return language == "de" or is_word(head + tail) or not (is_word(head) and is_word(tail) and len(head) > 2)


def wrap_lines(text: str, widths: Sequence[int]) -> list[str]:
    """The text in as many lines as there are widths, in the same proportions. Lines beyond its last word are empty."""
    words = _UNBREAKABLE.findall(text)
    ends = list(accumulate(map(width_of, words)))
    lines, first, total = [], 0, sum(widths)
    for number, width in enumerate(accumulate(widths), 1):
        last = min(first + 1, len(words))
        spare = len(words) - (len(widths) - number)  # each later line needs a word
        while last < spare and (ends[last - 1] + ends[last]) / 2 <= ends[-1] * width / total:
            last += 1
        lines.append("".join(words[first:last]).strip())
        first = last
    return lines
