"""Whether a translation still has the values of its source, in digits or in words."""

import re
from decimal import Decimal
from itertools import pairwise

from mt.languages import Direction
from mt.text.number_patterns import GERMAN_WORD, SCALE
from mt.text.number_words import value_of
from mt.text.quantities import QuantityReader, knows_words
from mt.text.times import Time

_MONTHS = {
    "en": "jan feb mar apr may jun jul aug sep oct nov dec",
    "de": "jan feb mär apr mai jun jul aug sep okt nov dez",
}
_SYNONYMS = {  # other ways to say a number in a translation
    "en": {1: "an?\\b|once|single|per\\b|each|every", 2: "both|twice|couple|pair|doubl|twin|dual|either|bi"}
    | {3: "tri|thrice", 4: "quart|quad", 10: "decade", 12: "dozen|noon|midnight", 14: "fortnight", 100: "centur"},
    "de": {1: "ein|erst", 2: "beide|paar|doppel|zwilling", 3: "dritt", 4: "quart", 7: "siebt", 10: "jahrzehnt"}
    | {12: "dutzend|mittag|mitternacht", 100: "jahrhundert"},
    "zh": {1: "[一首单每]", 2: "[双俩对]", 3: "仨", 12: "一打|中午|午夜", 100: "百|世纪", 1000: "千", 10**6: "百万"},
}
_LATE = re.compile(r"afternoon|evening|night|abend|nachmittag|nacht|[下中]午|晚|夜", re.IGNORECASE)


class ValueCheck:
    def __init__(self, direction: Direction) -> None:
        self.target, self.words = direction.target, knows_words(direction)
        self._read = QuantityReader(self.target, self.words)
        self._scale = re.compile(rf"[ -]?(?i:{SCALE[self.target]})(?![a-z分克米瓦卡])" if self.words else "(?!)")

    def is_scaled(self, output: str, end: int) -> bool:
        """Whether a scale word follows the digits that end here: "25" is not in "25 million"."""
        return bool(self._scale.match(output, end))

    def has_broken_range(self, output: str) -> bool:
        """Whether two times of day have nothing between them, as in "von 8 Uhr 6 Uhr"."""
        times = [quantity for quantity in self._read(output) if quantity.time]
        return any(output[first.end : second.start] == " " for first, second in pairwise(times))

    def are_in(self, values: list[Decimal | Time], output: str) -> bool:
        """Whether a translation has each of the values, in digits or in words."""
        if not self.words:
            return False
        quantities = self._read(output)
        numbers = {quantity.value for quantity in quantities if quantity.value is not None}
        times = [quantity.time for quantity in quantities if quantity.time]
        for value in values:
            if isinstance(value, Time):
                # "At six" has the time too, if the rest of the sentence says which half of the day it is.
                hours = [Time(int(number), 0, None, False) for number in numbers if number in range(25)]
                if not any(_is_same_time(value, time, output) for time in times + hours):
                    return False
            elif value not in numbers and not self._is_implied(value, times, output.lower()):
                return False
        return True

    def _is_implied(self, value: Decimal, times: list[Time], output: str) -> bool:
        if value != int(value):
            return False
        if value <= 24 and any(not time.minute and time.hour % 12 == value % 12 for time in times):
            return True
        words = [_SYNONYMS[self.target].get(int(value))]
        if 1 <= value <= 12 and self.target in _MONTHS:
            words.append(_MONTHS[self.target].split()[int(value) - 1])
        boundary = r"\b" if self.target == "en" else ""
        if any(word and re.search(f"{boundary}(?:{word})", output) for word in words):
            return True
        return any(value_of(word, self.target) == value for word in self._parts(output))

    def _parts(self, output: str) -> list[str]:
        """The words of the numbers that have no value as a whole, such as "two thirds", and of compounds."""
        if self.target == "de":
            return re.findall(GERMAN_WORD, output)
        vague = (quantity.number for quantity in self._read(output) if quantity.kind == "vague")
        return [part for number in vague for part in re.split("s?(?: |$)|-|分之", number) if part]


def _is_same_time(wanted: Time, found: Time, output: str) -> bool:
    if (wanted.hour % 12, wanted.minute, wanted.second or 0) != (found.hour % 12, found.minute, found.second or 0):
        return False
    if wanted.is_certain and found.is_certain:
        return wanted.hour == found.hour
    return wanted.hour <= 12 or bool(_LATE.search(output))
