"""Mending what small models get wrong in their output: loops, and the punctuation of Chinese."""

import re
from itertools import pairwise

from mt.languages import HAN, is_chinese, is_unspaced
from mt.text.normalise import CORNER_QUOTES

_FULL_WIDTH = dict(zip(",.?!:;", "，。？！：；", strict=True))
_WESTERN = str.maketrans(
    {wide: f"{plain} " for plain, wide in _FULL_WIDTH.items()} | {"、": ", ", "（": " (", "）": ")"}
)
_WIDE_MARK = re.compile(f"[{''.join(map(chr, _WESTERN))}]")
_CLOSING = "[”’）》」]"
_CHINESE_MARK = re.compile(
    rf"(?:(?<=[{HAN}])|(?<={_CLOSING})) ?([,?!;]|:(?![a-z/])|\.(?![.\w])|\.(?=[{HAN}])) ?"  # after Chinese
    rf"|(?<!\.)([,?!;.]) ?(?=[{HAN}]|$)"  # before Chinese, or last
)
_SPACE_AT_MARK = re.compile(rf" ?([，。？！：；、“”（）《》]) ?|(?<=[{HAN}]) (?=[0-9])|(?<=[0-9]) (?=[{HAN}%])")
_WORD = re.compile(rf"[^\W{HAN}]+|\w")
_UNIT = rf"([{HAN}][^\n]{{1,40}}?|(?<![^\W{HAN}])[^\W\d{HAN}][^\n]{{0,60}}?(?![^\W{HAN}]))"
_AGAIN = rf"(?:[ ,，、;；.。!！?？-]{{0,3}}\1(?![^\W{HAN}]))"
_REPEAT = re.compile(f"{_UNIT}{_AGAIN}+", re.IGNORECASE)
_LOOP = re.compile(f"{_UNIT}{_AGAIN}{{2,}}", re.IGNORECASE)
# A whole translation that is one character twice, such as 黑黑 for "Black", unless that is an ordinary word.
_DOUBLES = (
    "爸妈爷奶哥姐弟妹叔伯舅姑婶嫂公婆姥太娃宝谢星猩狒蛐"
    "常往刚仅渐慢悄偷默明稍恰统通天年人处时哈呵嘿嘻拜看试想等走谈聊说听"
)
_DOUBLED = re.compile(f"(?![{_DOUBLES}])([{HAN}])\\1[。.]?")
_MARKED = re.compile(r"(\*\*?|~~|(?<![!-~])_) ?([^*~_]+?) ?(\1)|(\[) ?([^\[\]]+?) ?(\]\()")
_HOLLOW = re.compile(r"(?<![*_])(\*\*?|~~|_) \1(?![*_])|\[ ?\]\(|<(\w+)(?: [^<>]*)?> ?</\2>")
_MARKUP = re.compile(r"[*~_\[<]")
_CLAUSE_END = {",": ",", "，": ",", "、": ",", ";": ";", "；": ";", ":": ":", "：": ":"}


def repeats(text: str) -> bool:
    """Whether a word or phrase comes twice in a row."""
    if _DOUBLED.fullmatch(text):
        return True
    words = _WORD.findall(text.lower())
    pairs = list(pairwise(words))
    may_repeat = len(set(pairs)) < len(pairs) or any(map(str.__eq__, words, words[1:]))  # far quicker than the pattern
    return may_repeat and bool(_REPEAT.search(text))


def cut_loops(text: str) -> str:
    """Keep one of any word or phrase that comes three times or more in a row."""
    return text[1:] if _DOUBLED.fullmatch(text) else _LOOP.sub(r"\1", text)


def is_hollow(output: str, source: str) -> bool:
    """Whether the output has lost all its words, or those between a pair of marks or tags."""
    if not any(map(str.isalnum, output)):
        return True
    return bool(_MARKUP.search(output) and _HOLLOW.search(output) and not _HOLLOW.search(source))


def tighten(output: str, source: str) -> str:
    """Markdown's marks only work where they touch their words. Those that stood apart in the source are no marks."""
    if " * " in source or not _MARKUP.search(output):
        return output
    return _MARKED.sub(lambda match: "".join(filter(None, match.groups())), output)


def polish(output: str, source: str, language: str) -> str:
    """Give the output its language's punctuation, the comma that a clause ended with, and a sentence's capital."""
    output = " ".join(output.replace("\ufffd", "").split())  # byte pieces can spell half a character
    if output and source[-1:] in _CLAUSE_END:
        output = output.rstrip(".。,，;；、:：") + _CLAUSE_END[source[-1]]
    if not is_unspaced(language):
        first = output.partition(" ")[0]
        if source[:1].isupper() and source[-1] in ".!?" and first.islower() and first not in source.split():
            output = output[0].upper() + output[1:]
        if language == "en" and " %" in output:
            output = re.sub(r"(?<=[0-9]) %(?!\w)", "%", output)
        return " ".join(output.translate(_WESTERN).split()) if _WIDE_MARK.search(output) else output
    if not is_chinese(language):
        return output
    output = _CHINESE_MARK.sub(lambda match: _FULL_WIDTH[match[1] or match[2]], output)
    output = output.translate(CORNER_QUOTES) if language == "zh" else output
    output = re.sub(r'"([^"]*)"', r"“\1”", output)
    if source.count('"') % 2 == 0:  # the model has lost its partner
        output = output.replace('"', "")
    # Subtitles, a large part of any Chinese corpus, have a space where a comma belongs.
    return re.sub(f"(?<=[{HAN}]) (?=[{HAN}])", "，", _SPACE_AT_MARK.sub(r"\1", output))
