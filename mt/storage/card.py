"""Model cards: README.md with the metadata that the Hugging Face hub reads."""

from pathlib import Path
from typing import Any

from mt.files import write_bytes
from mt.languages import name_of
from mt.storage.folder import Model

CARD = "README.md"
USAGE = """
from mt import Translator

outputs = Translator.load("{direction}", model=folder).translate(sentences)
"""


def describe_model(model: Model) -> str:
    shape, parameters = model.info.config.architecture, sum(p.numel() for p in model.transformer.parameters())
    count = f"{parameters / 1e6:.1f}M" if parameters >= 1e6 else f"{parameters:,}"
    positions = {"sinusoidal": "", "learned": "learned positions, ", "none": "no positional encoding, "}
    return (
        f"{shape.encoder_layers}+{shape.decoder_layers} layers, width {shape.width}, {shape.norm}-norm, "
        f"{positions[shape.positions]}{model.info.config.vocab_size:,} pieces, {count} parameters"
    )


def _weights(source: dict[str, Any]) -> str:
    there, back = source["weight"], source.get("reverse_weight", source["weight"])
    return f"{there:g}" if there == back else f"{there:g}, reverse {back:g}"


def write_card(folder: Path, model: Model, usage: str = "", history: str = "", more: str = "") -> None:
    """`usage` is Python that translates `sentences` with the `folder`; by default, through `Translator`."""
    info = model.info
    source, target = info.directions[0]
    scores = ", ".join(f"{name} {bleu:.1f}" for name, bleu in info.validation_bleu.items())
    languages = ", ".join(f'"{language.partition("-")[0]}"' for language in (source, target))
    rows = [f"| {row['name']} | {row['pairs']:,} | {_weights(row)} | {row['terms']} |" for row in info.data]
    licence = "license: other\n" if info.notice else ""
    blocks = [
        f"---\nlanguage: [{languages}]\npipeline_tag: translation\n{licence}---",
        f"# {name_of(source)} {'↔' if len(info.directions) > 1 else '→'} {name_of(target)}",
        f"A Transformer from transformer-mt: {describe_model(model)}. {history}".strip(),
        info.base and f"It started from the model `{info.base}`.",
        info.parent
        and f"Its layers started from the model `{info.parent}`, so the terms of that one's data apply too.",
        info.embeddings and f"Its embeddings started from the pretrained encoder `{info.embeddings}`.",
        info.notice and f"**{info.notice}**",
        scores and f"Validation BLEU (sacreBLEU, cased, greedy search): {scores}.",
        f"```python\n{(usage or USAGE.format(direction=info.directions[0])).strip()}\n```",
        more.strip(),
        rows and "## Training data\n\nThe terms of the data may also limit the use of these weights.",
        rows and "\n".join(["| Data | Pairs | Weight | Source and terms |", "|---|---|---|---|", *rows]),
    ]
    write_bytes(folder / CARD, "\n\n".join(str(block) for block in blocks if block).encode() + b"\n")
