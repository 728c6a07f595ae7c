"""Search with transformers' own `generate`, for the models that our Transformer cannot hold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from mt.data.batches import cut
from mt.errors import UserError
from mt.search.beam import SearchSettings
from mt.search.sentences import Translation
from mt.search.trace import Trace, as_tokens, stacked
from mt.storage.pretrained import Pretrained

BATCH_TOKENS = {"cpu": 2048, "mps": 4096, "cuda": 4096}  # source tokens times the beam size
SCORED_TOGETHER = 8  # outputs; their logits are large, with up to 256,000 pieces for each token


class GenerateSearch:
    """Called as `SentenceSearch` is. Apart from the beam and the length, the model's own settings hold."""

    def __init__(self, model: Pretrained) -> None:
        self.transformer, self.tokenizer, self.steering = model
        self._given = 1 if self.steering.forced_first_id is None else 2  # the first tokens of an output, not chosen
        self._positions = getattr(self.transformer.config, "max_position_embeddings", None) or math.inf

    def __call__(self, sentences: Sequence[str], settings: SearchSettings) -> list[list[Translation]]:
        encoded = [self._encode(sentence) for sentence in sentences]
        lengths = np.array([len(ids) for ids in encoded], int)
        order = lengths.argsort(kind="stable")
        results: list[list[Translation]] = [[] for _ in sentences]
        for run in cut(lengths[order], BATCH_TOKENS[self.transformer.device.type] // settings.beam_size):
            rows = order[run].repeat(settings.n_best)
            outputs = self._generate([encoded[row] for row in order[run]], settings)
            scores = self._scores([encoded[row] for row in rows], outputs, settings.length_penalty)
            for row, ids, score in zip(rows, outputs, scores, strict=True):
                results[row].append(Translation.written(self._decode(ids[self._given :]), score, ids))
        return results

    def rarity(self, word: str) -> tuple[int, int]:
        """Sorts common words first: they have fewer pieces, and pieces that come earlier."""
        ids = self.tokenizer(word, add_special_tokens=False).input_ids
        return len(ids) + ids.count(self.tokenizer.unk_token_id), sum(ids)

    @torch.inference_mode()
    def trace(self, source: str, output_ids: Sequence[int]) -> Trace:
        """`output_ids` runs from the start token to the end token."""
        source_ids = self._encode(source)
        read, written = (torch.tensor([ids], device=self.transformer.device) for ids in (source_ids, output_ids))
        result = self.transformer(read, decoder_input_ids=written[:, :-1], output_attentions=True, use_cache=False)
        special = {*self.tokenizer.all_special_ids, *output_ids[: self._given]} - {self.tokenizer.unk_token_id}
        special.update(*self.steering.around or ())
        return Trace(
            as_tokens(source_ids, self._decode, self.tokenizer.convert_ids_to_tokens, special),
            as_tokens(output_ids, self._decode, self.tokenizer.convert_ids_to_tokens, special),
            result.logits.softmax(2).gather(2, written[:, 1:, None]).flatten().tolist(),
            stacked(result.encoder_attentions),
            stacked(result.decoder_attentions),
            stacked(result.cross_attentions),
        )

    def _encode(self, sentence: str) -> list[int]:
        if self.steering.around:
            before, after = self.steering.around
            ids = before + self.tokenizer(sentence, add_special_tokens=False, verbose=False).input_ids + after
        else:
            ids = self.tokenizer(self.steering.prefix + sentence, verbose=False).input_ids
        if len(ids) > self._positions:
            raise UserError(f"This model reads at most {self._positions:,} pieces at once: split the text.")
        return ids

    def _decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def _padded(self, rows: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        """The ids, (rows, longest), and which of them are real."""
        width, device = max(map(len, rows)), self.transformer.device
        ids = [row + [self.tokenizer.pad_token_id] * (width - len(row)) for row in rows]
        real = [[place < len(row) for place in range(width)] for row in rows]
        return torch.tensor(ids, device=device), torch.tensor(real, device=device).long()

    @torch.inference_mode()
    def _generate(self, sources: list[list[int]], settings: SearchSettings) -> list[list[int]]:
        """`n_best` outputs for each source, each from its start token to its end token."""
        longest = max(map(len, sources))
        limit = min(longest * settings.length_ratio + settings.length_margin, longest + settings.most_growth)
        options: dict[str, Any] = {"num_beams": settings.beam_size, "num_return_sequences": settings.n_best}
        options |= {"do_sample": False, "max_length": min(limit + 1, self._positions), "max_new_tokens": None}
        if settings.beam_size > 1:
            options["length_penalty"] = settings.length_penalty
        if self.steering.forced_first_id is not None:
            options["forced_bos_token_id"] = self.steering.forced_first_id
        if self.steering.start_id is not None:
            options["decoder_start_token_id"] = self.steering.start_id
        ids, real = self._padded(sources)
        outputs, end = self.transformer.generate(ids, attention_mask=real, **options), self.tokenizer.eos_token_id
        return [row[: row.index(end, 1) + 1] if end in row[1:] else row for row in outputs.tolist()]

    @torch.inference_mode()
    def _scores(self, sources: list[list[int]], outputs: list[list[int]], length_penalty: float) -> list[float]:
        """`generate` gives scores only if it keeps every step's logits, which can take gigabytes."""
        scores = []
        for at in range(0, len(outputs), SCORED_TOGETHER):
            source, source_mask = self._padded(sources[at : at + SCORED_TOGETHER])
            output, output_mask = self._padded(outputs[at : at + SCORED_TOGETHER])
            logits = self.transformer(source, source_mask, decoder_input_ids=output[:, :-1], use_cache=False).logits
            chosen = logits.gather(2, output[:, 1:, None])[:, :, 0] - logits.logsumexp(2)
            total = (chosen * output_mask[:, 1:])[:, self._given - 1 :].sum(1)
            scores += (total / output_mask[:, 1:].sum(1) ** length_penalty).tolist()
        return scores
