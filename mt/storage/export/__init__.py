"""One direction of a model, as a folder for another library. The hashes of its training sentences stay behind."""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from mt.data.tokenizers.marian import MarianTokenizer
from mt.data.tokenizers.subwords import Subwords
from mt.errors import UserError
from mt.languages import Direction
from mt.storage.card import write_card
from mt.storage.export import to_ctranslate2, to_transformers
from mt.storage.folder import load_model

FORMATS = {"transformers": to_transformers.write, "ctranslate2": to_ctranslate2.write}


def export(folder: Path, direction: Direction, kind: str, output: Path) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise UserError(f"{output} already exists and is not an empty folder: choose another --output.")
    model = load_model(folder, torch.device("cpu"))
    if not isinstance(model.tokenizer, Subwords | MarianTokenizer):
        raise UserError("A reference recipe's tokenizer cannot be exported: train without --recipe.")
    scores = {name: bleu for name, bleu in model.info.validation_bleu.items() if name == str(direction)}
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".export-") as parent:  # whole, or not at all
        (partial := Path(parent, "model")).mkdir()
        usage = FORMATS[kind](model, model.info.directions.index(direction), partial)
        write_card(
            partial, model._replace(info=replace(model.info, directions=[direction], validation_bleu=scores)), usage
        )
        output.mkdir(exist_ok=True)
        for file in partial.iterdir():
            file.replace(output / file.name)
