"""transformers' side of training.py and gpu.py: a bare loop with length-sorted batches and fused AdamW."""

import json
import random
import sys
import time
from pathlib import Path

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

PAD, END, START = 0, 2, 3


def padded(sentences: list[list[int]], value: int, device: str) -> torch.Tensor:
    return pad_sequence(list(map(torch.tensor, sentences)), batch_first=True, padding_value=value).to(device)


def batches(pairs: list, budget: int) -> list[list]:
    groups: list[list] = [[]]
    for pair in sorted(random.sample(pairs, len(pairs)), key=lambda pair: (max(map(len, pair)), len(pair[0]))):
        if groups[-1] and (len(groups[-1]) + 1) * max(map(len, pair)) > budget:
            groups.append([])
        groups[-1].append(pair)
    return random.sample(groups, len(groups))


def make_model(shape: dict, vocab_size: int, dropout: float) -> transformers.PreTrainedModel:
    sizes = {"d_model": shape["width"], "vocab_size": vocab_size, "dropout": dropout, "activation_function": "relu"}
    for stack in ("encoder", "decoder"):
        sizes |= {f"{stack}_layers": shape[f"{stack}_layers"], f"{stack}_ffn_dim": shape["feed_forward"]}
        sizes[f"{stack}_attention_heads"] = shape["heads"]
    tokens = {"pad_token_id": PAD, "eos_token_id": END, "forced_eos_token_id": END, "decoder_start_token_id": START}
    config = transformers.PegasusConfig(scale_embedding=True, init_std=0.04, **sizes, **tokens)  # Marian, but pre-norm
    return transformers.PegasusForConditionalGeneration(config)


def train(
    model: transformers.PreTrainedModel,
    pairs: list,
    steps: int,
    batch_tokens: int,
    learning_rate: float,
    bfloat16: bool = True,
) -> float:
    """Returns the target tokens a second, after the first quarter of the steps."""
    optimiser = torch.optim.AdamW(model.parameters(), learning_rate, (0.9, 0.98), weight_decay=0.1, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimiser, steps // 5, steps)
    device, waiting, tokens, started = model.device.type, [], 0, 0.0
    for step in range(steps):
        waiting = waiting or batches(pairs, batch_tokens)
        sources, targets = zip(*waiting.pop(), strict=True)
        source, labels = padded(sources, PAD, device), padded(targets, -100, device)
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            shifted = model.prepare_decoder_input_ids_from_labels(labels)
            logits = model(source, source != PAD, decoder_input_ids=shifted, use_cache=False).logits
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), label_smoothing=0.1)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
        tokens += sum(map(len, targets))
        if step in (steps // 4, steps - 1):
            loss.item()  # waits for the device
            tokens, started = (tokens, started) if started else (0, time.perf_counter())
    return tokens / (time.perf_counter() - started)


def main(
    shape: dict, steps: int, batch_tokens: int, learning_rate: float, dropout: float, translate: bool, bfloat16: bool
) -> dict:
    started = time.perf_counter()
    random.seed(1)
    torch.manual_seed(1)
    pieces = [line.split("\t")[0] for line in Path("pieces").read_text("utf-8").split("\n")[:-1]]
    ids = {piece: index for index, piece in enumerate(pieces)}

    def read(name: str) -> list[list[int]]:
        lines = Path(name).read_text("utf-8").split("\n")[:-1]
        return [[*(ids[piece] for piece in line.split(" ") if piece), END] for line in lines]

    model = make_model(shape, len(pieces), dropout).train()
    pairs = list(zip(read("train.source"), read("train.target"), strict=True))
    result = {"tokens_per_second": train(model, pairs, steps, batch_tokens, learning_rate, bfloat16)}
    result["seconds"] = time.perf_counter() - started
    if translate:
        sources, lines = read("valid.source"), []
        for first in range(0, len(sources), 64):
            source = padded(sources[first : first + 64], PAD, "cpu")
            outputs = model.eval().generate(source, attention_mask=source != PAD, num_beams=1, max_length=100)
            lines += [" ".join(pieces[index] for index in row if index > START) + "\n" for row in outputs.tolist()]
        Path("output").write_text("".join(lines), "utf-8")
    return result


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
