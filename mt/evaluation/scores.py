"""BLEU and chrF through sacreBLEU. Validation, the page and the `evaluate` module all score here."""

from collections.abc import Sequence
from functools import cache

from sacrebleu.metrics import BLEU, CHRF

from mt.errors import UserError
from mt.languages import is_chinese

References = Sequence[Sequence[str]]  # for each sentence, its references


def tokenizer_for(language: str) -> str:
    """sacreBLEU's tokenizer for the language. Its Japanese one needs MeCab, so Japanese is scored by character."""
    return "zh" if is_chinese(language) else "char" if language in ("ja", "th", "lo", "km", "my") else "13a"


def bleu_metric(language: str, sentence_level: bool = False) -> BLEU:
    # One sentence often has no 4-gram in common with its reference, and would score 0 without effective order.
    return BLEU(tokenize=tokenizer_for(language), effective_order=sentence_level, force=True)


def reference_streams(hypotheses: Sequence[str], references: References) -> list[list[str]]:
    """Turn the references of each sentence into what sacreBLEU wants: one list for each reference translation."""
    if len(hypotheses) != len(references):
        raise UserError(
            f"There are {len(hypotheses):,} outputs, but references for {len(references):,}: they must match."
        )
    if not hypotheses:
        raise UserError("There is nothing to score: the test set is empty.")
    if any(isinstance(row, str) or not row or len(row) != len(references[0]) for row in references):
        raise UserError("Give a list of references for each sentence, with the same number in each.")
    return [list(stream) for stream in zip(*references, strict=True)]


def corpus_bleu(hypotheses: Sequence[str], references: References, language: str) -> float:
    return bleu_metric(language).corpus_score(hypotheses, reference_streams(hypotheses, references)).score


def corpus_scores(hypotheses: Sequence[str], references: References, language: str) -> dict[str, float | str]:
    streams, bleu, chrf = reference_streams(hypotheses, references), bleu_metric(language), CHRF()
    return {
        "bleu": bleu.corpus_score(hypotheses, streams).score,
        "chrf": chrf.corpus_score(hypotheses, streams).score,
        "signature": bleu.get_signature().format(),
        "chrf_signature": chrf.get_signature().format(),
    }


def sentence_scores(hypothesis: str, references: Sequence[str], language: str) -> tuple[float, float]:
    """One sentence's BLEU and chrF."""
    bleu, chrf = _sentence_metrics(language)
    return bleu.sentence_score(hypothesis, references).score, chrf.sentence_score(hypothesis, references).score


@cache
def _sentence_metrics(language: str) -> tuple[BLEU, CHRF]:
    return bleu_metric(language, sentence_level=True), CHRF()
