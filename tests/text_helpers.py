"""The text pipeline with a pretended model, which shows what it is given and can play one that makes mistakes."""

from mt.languages import Direction
from mt.search.beam import SearchSettings
from mt.search.sentences import Translation
from mt.text.pipeline import TextPipeline

SETTINGS = SearchSettings()
COMMON_WORDS = [
    "die",
    "Straße",
    "wo",
    "ist",
    "der",
    "Hund",
    "do",
    "not",
    "open",
    "möchte",
    "für",
    "Nächte",
    "Müller",
    "Feuer",
    "well",
    "known",
    "contract",
]


def bracketed(sentence):
    return [f"[{sentence}]"]


def rarity(word):
    return (1, 0) if word in COMMON_WORDS else (3, 0) if "ü" in word else (4, 0)


def pipeline(direction, model=bracketed, marks=None, given=None):
    """`model(sentence)` gives the candidates, the best first. Its inputs are added to `given`."""

    def search(sentences, settings):
        if given is not None:
            given.extend(sentences)
        return [[Translation(text, -1.0) for text in model(sentence)[: settings.n_best]] for sentence in sentences]

    return TextPipeline(Direction.parse(direction), search, rarity, marks or {}, simplified=True)


def pretend(direction, text, model=bracketed, glossary=None, marks=None):
    """The translation of the text, and the model's inputs."""
    given = []
    return pipeline(direction, model, marks, given).translate([text], SETTINGS, glossary)[0], given
