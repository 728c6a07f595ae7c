"""Our scores as a module of Hugging Face's `evaluate` library. It needs no hub.

>>> TranslationScores().compute(predictions=["你好。"], references=[["你好。"]], language="zh")["bleu"]
"""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import datasets

from mt.evaluation.scores import check_shape, score


def import_evaluate() -> ModuleType:
    """The `evaluate` library, although the project's evaluate.py hides it from anything run in the project's root."""
    if not hasattr(sys.modules.get("evaluate"), "__path__"):
        sys.modules.pop("evaluate", None)
    path = sys.path[:]
    sys.path[:] = [entry for entry in path if not Path(entry, "evaluate.py").is_file()]
    try:
        return importlib.import_module("evaluate")
    finally:
        sys.path[:] = path


evaluate: Any = import_evaluate()


class TranslationScores(evaluate.Metric):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"keep_in_memory": True} | options)

    def _info(self) -> Any:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="Corpus BLEU, chrF and TER by sacreBLEU, with the tokenizer that the target language needs.",
            citation="Post 2018, A Call for Clarity in Reporting BLEU Scores",
            inputs_description="predictions: texts. references: a list of texts for each. language: the target's code.",
            features=datasets.Features({"predictions": text, "references": datasets.Sequence(text)}),
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Add outputs and, for each, its list of references."""
        check_shape(predictions, references)
        super().add_batch(predictions=predictions, references=references)

    def _compute(self, **arguments: Any) -> dict[str, Any]:
        return score(**arguments)
