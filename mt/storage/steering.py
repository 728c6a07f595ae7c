"""How each family of transformers' models is told which languages to translate."""

import re
from typing import Any, NamedTuple

from mt.console import say
from mt.errors import UserError
from mt.languages import LANGUAGES, Direction, known_code, name_of

T5_TYPES = ("t5", "mt5", "umt5")
LANGUAGE_TOKEN = re.compile(
    r"__(?P<m2m100>[a-z]{2,3})__"  # __de__
    r"|(?P<nllb>[a-z]{3})_(?P<script>[A-Z][a-z]{3})"  # deu_Latn
    r"|(?P<mbart>[a-z]{2})_[A-Z]{2}"  # de_DE
)
MADLAD_TOKEN = re.compile(r"<2(?P<madlad>[a-z]{2,3})(?:_(?P<script>[A-Z][a-z]{3}))?>")  # <2de>, <2zh_Hant>


class Steering(NamedTuple):
    prefix: str = ""  # goes before the source text
    around: tuple[list[int], list[int]] | None = None  # the ids before and after a source, if not the tokenizer's own
    forced_first_id: int | None = None  # the token that every output begins with
    start_id: int | None = None  # the decoder's first input, where that names the language


class Languages:
    """What a model's configuration and vocabulary say about its languages."""

    def __init__(self, name: str, config: Any, tokenizer: Any) -> None:
        self.name, self.tokenizer, self.is_t5 = name, tokenizer, config.model_type in T5_TYPES
        self.ids = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})  # M2M100 lists those apart
        takes_codes = self.is_t5 or hasattr(tokenizer, "src_lang")
        matches = map((MADLAD_TOKEN if self.is_t5 else LANGUAGE_TOKEN).fullmatch, self.ids if takes_codes else ())
        self.tokens = {_language(match): match[0] for match in matches if match}
        tasks = getattr(config, "task_specific_params", None) or {}
        self.prefixes = {  # of the pairs that the configuration names
            Direction.parse(f"{match[1]}-{match[2]}"): tasks[task].get("prefix", "")
            for task in tasks
            if (match := re.fullmatch(r"translation_([\w-]+)_to_([\w-]+)", task))
        }
        if config.model_type == "fsmt":
            self.prefixes[Direction.parse("-".join(config.langs))] = ""
        if tasks and not self.prefixes and not self.tokens:
            raise UserError(f"{name} is a model for {' and '.join(tasks)}, not for translation: choose another.")

    def directions(self) -> list[Direction]:
        """For a menu. Of a model with many languages, the well-known ones to and from English."""
        others = [language for language in LANGUAGES if language != "en"]
        usual = [way for other in others for way in (Direction(other, "en"), Direction("en", other))]
        if not (found := [way for way in list(self.prefixes) or usual if self._holds(way)]):
            raise UserError(f"{self.name} does not name its languages: {_remedy(Direction('de', 'en'))}.")
        return found

    def check(self, direction: Direction) -> None:
        if self.prefixes and not self._holds(direction):
            raise UserError(
                f"{self.name} translates {', '.join(map(str, self.prefixes))}, not {direction}: choose another "
                f"direction or model. If it was fine-tuned for {direction}, {_remedy(direction)}."
            )
        if self.tokens and not self._holds(direction):
            raise UserError(f"{self.name} does not translate {direction}: choose another direction or model.")

    def steering(self, direction: Direction) -> Steering:
        if not (self.prefixes or self.tokens):  # a model that is fine-tuned for one pair often does not say which
            say(f"{self.name} does not name its languages, so nothing checks that it translates {direction}.")
            usual = f"translate {name_of(direction.source)} to {name_of(direction.target)}: "
            return Steering(usual if self.is_t5 else "")
        self.check(direction)
        if not self.tokens:
            return Steering(self.prefixes[direction])
        source, target = self.tokens[direction.source], self.tokens[direction.target]
        if self.is_t5:  # MADLAD finds the source language itself
            return Steering(f"{target} ")
        # Setting `src_lang` would do this too, but to every direction that shares the tokenizer.
        code, end = self.ids[source], self.tokenizer.eos_token_id
        around = ([code], [end]) if self.tokenizer.prefix_tokens else ([], [end, code])
        if type(self.tokenizer).__name__ == "MBartTokenizer":  # the first mBART, unlike mBART-50
            return Steering(around=around, start_id=self.ids[target])
        return Steering(around=around, forced_first_id=self.ids[target])

    def _holds(self, direction: Direction) -> bool:
        has_tokens = all(language in self.tokens for language in direction)
        if self.prefixes:
            return direction in self.prefixes and (has_tokens or not self.tokens)
        # Only their names tell these mBART-50 models from the one that translates every pair.
        if "one-to-many" in self.name and direction.source != "en":
            return False
        if "many-to-one" in self.name and direction.target != "en":
            return False
        return has_tokens


def _remedy(direction: Direction) -> str:
    entry = f'"translation_{direction.source}_to_{direction.target}": {{"prefix": "..."}}'
    return f"add an entry such as {entry} to task_specific_params in its config.json"


def _language(token: re.Match[str]) -> str:
    """Our code: two letters where the language has them, and its script if that is not its usual one."""
    from babel.core import get_global

    parts = token.groupdict()
    script, code = parts.pop("script"), next(filter(None, parts.values()))
    if len(code) == 3:
        shorter = get_global("language_aliases").get(code, code)
        code = known_code(code) or (shorter if len(shorter) == 2 else code)
    usual = get_global("likely_subtags").get(code, f"{code}_{script}_")  # such as zh_Hans_CN
    is_usual = not script or f"_{script}_" in usual or (code, script) == ("ko", "Hang")
    return code if is_usual else f"{code}-{script}"
