"""What a run leaves for people to read: its table of metrics, its curves and its model card."""

import csv
import io
from pathlib import Path

from mt.data.store import Store
from mt.files import replacing, write_bytes
from mt.languages import name_of
from mt.model.folder import Model
from mt.training.checkpoint import Position
from mt.training.recipe import Recipe
from mt.training.run import METRICS

CURVES, CARD = "curves.png", "README.md"


def write_metrics(folder: Path, history: list[dict[str, float]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, history[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: round(value, 7) for name, value in row.items()} for row in history)
    write_bytes(folder / METRICS, text.getvalue().encode())


def draw_curves(folder: Path, history: list[dict[str, float]]) -> None:
    from matplotlib.figure import Figure  # slow to import, and only needed at the end

    figure = Figure(figsize=(10, 4), layout="constrained")
    loss, bleu = figure.subplots(1, 2)
    directions = {name: name.removeprefix("valid_bleu_") for name in history[0] if name.startswith("valid_bleu_")}
    for axes, title, lines in (
        (loss, "Loss for each token", {"train_loss": "training, with dropout", "valid_loss": "validation"}),
        (bleu, "Validation BLEU, greedy search", directions),
    ):
        for column, label in lines.items():
            axes.plot([row["step"] for row in history], [row[column] for row in history], marker=".", label=label)
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
        axes.legend()
    with replacing(folder / CURVES) as file:
        figure.savefig(file, format="png", dpi=110)


def describe_model(model: Model) -> str:
    shape, parameters = model.info.config.architecture, sum(p.numel() for p in model.transformer.parameters())
    return (
        f"{shape.encoder_layers}+{shape.decoder_layers} layers, width {shape.width}, {shape.norm}-norm, "
        f"{model.info.config.vocab_size:,} pieces, {parameters / 1e6:.1f}M parameters"
    )


def write_card(folder: Path, model: Model, store: Store, recipe: Recipe, position: Position, device: str) -> None:
    direction = model.info.directions[0]
    arrow = "↔" if recipe.both_directions else "→"
    sources = zip(store.sources, recipe.weights, strict=True)
    scores = ", ".join(f"{name} {bleu:.1f}" for name, bleu in model.info.validation_bleu.items())
    lines = [
        f"# {name_of(direction.source)} {arrow} {name_of(direction.target)}",
        "",
        f"A Transformer trained with transformer-mt: {describe_model(model)}.",
        f"It trained for {position.step:,} steps ({position.seconds / 60:.1f} minutes) on {device}.",
        f"These are the weights from step {position.best_step:,}, which validated best.",
        "",
        f"Validation BLEU (sacreBLEU, cased, greedy search): {scores}.",
        "",
        "```python",
        "from mt import Translator",
        f'translator = Translator.load("{direction}", model="path/to/this/folder")',
        "```",
        "",
        "## Training data",
        "",
        "The terms of the data may also limit the use of these weights.",
        "",
        "| Data | Pairs | Weight | Source and terms |",
        "|---|---|---|---|",
        *(f"| {source.name} | {source.pairs:,} | {weight:g} | {source.terms} |" for source, weight in sources),
    ]
    write_bytes(folder / CARD, "\n".join([*lines, ""]).encode())
