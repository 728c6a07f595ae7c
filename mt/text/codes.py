"""Patterns for text that is no language, and so must be copied: addresses, codes, markup, pictures and symbols."""

from mt.languages import HAN, LANGUAGES, LATIN, is_unspaced

START, END = f"(?<![{LATIN}0-9_])", f"(?![{LATIN}0-9_])"  # \b sees no boundary between Chinese and Latin letters
_ALONE = r"(?<![!-'*-~])"  # after no ASCII but a space or a bracket

_EMOJI = "[\u2190-\u21ff\u2300-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\U000e0020-\U000e007f\ufe0f\u200d\u20e3]"
_FACE = r"[(（][^\w\s()（）\"'“‘„«《.…][^\s()（）]{1,10}[^\w\s()（）][)）]|(?<![!-~])(?:[:;]-?[()DP]|<3)(?![!-~])"
PICTURES = f"(?:{_EMOJI}|{_FACE})++"  # such as 🎉, (^_^) and :-)

_IN_URL = rf"[^\s<>()\"\u3000-\u303f\uff00-\uffef{HAN}]"
# Brackets, as in Wikipedia's addresses; and Chinese, where it is not the sentence going on after the address.
_WHOLE_IN_URL = (
    rf"\({_IN_URL}{{0,200}}\)|(?<=[/=#])[{HAN}]{{1,40}}+(?=[\s/&#?_)-]|[。，]|$)"
    rf"|(?<=[/=_-])[{HAN}]{{1,40}}+(?=[0-9A-Za-z_-]{{0,20}}(?:\.[a-z]{{2,4}}|/))"
)
_BYTE = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"

URL = (
    rf"{START}(?:(?i:[a-z]{{2,9}}://|www\.|mailto:)|[a-z0-9.-]{{1,60}}\.[a-z]{{2,6}}/)"
    rf"(?:{_IN_URL}|{_WHOLE_IN_URL})*(?:[A-Za-z0-9/=#_-]|{_WHOLE_IN_URL})"
)
INLINE_CODE = "``[^`]{1,200}``|`[^`]{1,200}`"
LINE_BREAK = r"(?:\\[nrt])+"  # written out, as in a program's strings
_DESTINATION = r'(?:\((?:[^()\s]|\([^()\s]{0,200}\)){1,2000}(?: "[^"]{0,200}")?\)|\[[\w -]{0,40}\])'
# A link, an image, or words in square brackets. The label is translated by itself, so that the brackets stay paired.
LINK = rf"(?:!|{START}(?<!\]))\[(?P<label>(?:!\[[^\[\]]{{0,200}}\]{_DESTINATION}|[^\[\]]){{1,200}})\]{_DESTINATION}?"

OPAQUE = "|".join(  # no model is shown these
    (
        URL,
        rf"{START}[{LATIN}0-9_][{LATIN}0-9_.+'-]{{0,63}}@[{LATIN}0-9-]+(?:\.[{LATIN}0-9-]+)+",  # e-mail address
        rf"{START}(?:{_BYTE}\.){{3}}{_BYTE}(?::\d+)?{END}",  # IP address
        rf"{START}(?i:[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}){END}",  # UUID
        r"[!-~]{60,}|[^\w\s]{12,}|(?:```|~~~)[\w+-]*",
        rf"(?:[A-Z]:\\(?:[\w ()-]{{1,40}}\\)*|{_ALONE}[~.]{{0,2}}/(?=[A-Za-z.]))"  # path
        r"[A-Za-z0-9_./\\-]*[A-Za-z0-9_/\\]",
        r"\[\[[^\[\]]{1,200}\]\]|\[\^?[0-9]{1,3}\]|\[\^\w{1,30}\]",  # a wiki's link, a footnote
        rf"{LINK}|\]{_DESTINATION}|\*\*|~~",  # Markdown's links and emphasis
        r"\$\$?(?=[^$]{0,200}[\\^_=])(?![\s0-9])[^$]{1,200}(?<! )\$\$?(?!\w)",  # a formula of LaTeX's
        r"\\(?:(?:cite[pt]?|label|(?:eq)?ref)\{[^{}]{1,200}\}|(?![nrt])[a-z]{2,20})",  # and its commands
        LINE_BREAK,
        r"\{\w+, ?(?:plural|select)(?:[^{}]|\{[^{}]*\})*\}",  # a choice of ICU's
        r"(?<!\w)_(?=[^\W_][^_]{0,200}(?<! )_(?!\w))|(?<=[^\W_])_(?!\w)",
        rf"(?:{START}\d+)?[¼-¾⅐-⅞]|{_ALONE}\.\d+",  # fraction
        rf"(?:{START}[A-Za-z]{{1,9}})?[²³₀-₉][A-Za-z²³₀-₉]*",  # m², CO₂
        PICTURES,
    )
)
CODE = "|".join(
    (
        r"[$%#@]?\{\{[^{}]{0,80}\}\}\}?|[$%#@]?\{[^{}]{0,80}\}|<%[^<>]{1,80}%>",  # placeholder
        r"<<\w[\w ]{0,40}>>|\*\|[\w:]{1,40}\|\*",  # as in a mail merge
        r"(?<![\w%])%[A-Za-z_][A-Za-z0-9_]{1,40}%|\$\(\w{1,40}\)|(?<![\w%])%L?[1-9](?![0-9$.a-z])",
        r"(?<!\d)%(?:\(\w{1,40}\)|<\w{1,40}>|\d\$)?[-+#]?[.,\d]{0,4}(?:l{0,2}[sdifuxXrvcg](?![a-z])|@)",
        rf"{START}\$[A-Za-z_][A-Za-z0-9_]*|{_ALONE}:[a-z][a-z0-9_]+:?{END}",  # $name, :name, :smile:
        rf"{INLINE_CODE}|</?(?:[A-Za-z][^<>]{{0,200}}|\d\d?/?)>|&#?\w{{2,8}};",  # code and markup
        rf"{START}[A-Za-z_][A-Za-z0-9_.]{{0,60}}\((?:[^()\s]{{0,30}}[0-9_\"'=][^()\s]{{0,30}})?\)",  # a call
        rf"{START}(?:[CF]#|[A-Za-z]{{1,12}}\+\+[0-9]*|#[0-9a-fA-F]{{3,}}{END}|[A-Z]*\.NET{END})",  # C#, C++, #1a2b3c
        rf"{START}[@#][A-Za-z][A-Za-z0-9_]*|{_ALONE}(?:--[a-z][a-z0-9-]+|-[A-Za-z]){END}",  # @name, #tag, --flag
        rf"{START}(?:Ctrl|Strg|Alt|Shift|Cmd)(?:\+[A-Za-z0-9]+)+",
        rf"{START}v?\d+(?:\.\d+)+\.[x*]|{START}v\d+(?:\.\d+)+",  # version
        rf"{START}(?:[A-Za-z0-9_.-]{{1,60}}/)*[A-Za-z0-9_-]{{2,60}}(?:\.[a-z]{{2,4}})+{END}",  # some/file.txt
        rf"{START}[A-Za-z0-9]*_[A-Za-z0-9_]+",
        rf"{START}(?:(?:[A-Z]+-?|[a-z]+)\d[A-Za-z0-9]*(?:-[A-Z0-9]+)*|\d+[a-f][0-9a-f]{{5,}}){END}",  # H1N1, 3f2a9c1
        rf"{START}\d+(?:-\d+){{2,}}{END}",  # 400-820-8820
        rf"{START}(?:\+\d{{1,3}}|0\d{{1,4}})(?:(?: ?/ ?| )(?:\(0\) ?)?\d{{2,9}}(?:-\d+)*){{2,6}}{END}",  # phone
        rf"{START}(?:0\d{{2,4}} ?[/-] ?|\(0\d{{1,4}}\) ?)\d{{2,9}}(?:[ -]\d{{2,9}}){{0,4}}{END}",
        rf"{START}(?:\+\d{{1,3}} ?)?\(\d{{2,5}}\) ?\d{{3,4}}[ -]\d{{4}}{END}",
    )
)
SYMBOLS = r"[§©®™±×÷=|*†‰¶€£¥\u20a0-\u20bf\u2200-\u22ff]+"  # too rare for a model to be trusted with


def foreign_words(language: str) -> str:
    """Words in any script that we know, other than the language's own. Latin ones are left to a spaced language."""
    if language not in LANGUAGES:
        return "(?!)"
    known = "".join(sorted({facts.letters for facts in LANGUAGES.values()} - {LATIN}))
    letter = f"(?:(?![{LANGUAGES[language].letters}])[{known}])"
    latin = f"|[{LATIN}][{LATIN}0-9]*(?:[ .'&/-][{LATIN}0-9]+)*[+#]*" if is_unspaced(language) else ""
    return f"{letter}+(?:[ ,，、]{{1,2}}{letter}+)*{latin}"
