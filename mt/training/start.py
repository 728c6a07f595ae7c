"""What a run starts from: its token store, and new weights or those of the model that `--init` names."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from mt.data.prepare import DataSettings, prepare
from mt.data.store import Store
from mt.data.tokenizers.base import PAD_ID
from mt.data.tokenizers.words import Words
from mt.errors import UserError
from mt.languages import Direction, is_unspaced
from mt.model.config import ModelConfig
from mt.model.transformer import Transformer
from mt.storage.folder import Model, load_model
from mt.storage.info import ModelInfo
from mt.storage.lookup import find_model
from mt.text.quotes import CUSTOMARY, STRAIGHT, usual_marks
from mt.training.embeddings import start_from_encoder
from mt.training.recipe import Recipe, options_of
from mt.training.transfer import load_parent, start_from_parent

MARKS_SAMPLE = 5000  # pairs


class Base(NamedTuple):
    name: str
    folder: Path
    model: Model


def load_base(direction: Direction, options: dict[str, Any]) -> Base | None:
    if not (name := options.get("init")):
        return None
    folder = find_model(name, direction, ours=True)
    model = load_model(folder, torch.device("cpu"))
    if options.get("both_directions") and model.tokenizer.start_id(direction.source) is None:
        raise UserError(f"{name} can only translate one way: leave out --both-directions.")
    return Base(Path(name).resolve().name, folder, model)


def prepare_for(
    direction: Direction,
    options: dict[str, Any],
    base: Base | None,
    tell: Callable[[str], None],
    resumed_key: str | None = None,
) -> Store:
    settings = DataSettings(**options_of(DataSettings, options))
    store = prepare(direction, settings, base.model.tokenizer if base else None, resumed_key)
    if options.get("both_directions") and isinstance(store.tokenizer, Words):
        raise UserError("A model with a vocabulary for each language translates one way: leave out --both-directions.")
    for source in store.sources:
        tell(str(source))
    return store


def _marks(store: Store, before: dict[str, str]) -> dict[str, str]:
    """The usual apostrophe and quotes of each language that has spaces."""
    rows = np.unique(np.linspace(0, len(store.lengths) - 1, MARKS_SAMPLE, dtype=int))
    marks = {}
    for side, language in enumerate(store.direction):
        if not is_unspaced(language):
            writer = store.tokenizer.side(language)
            sentences = [writer.decode(list(map(int, ids))) for ids in store.pairs.sentences(rows, side)]
            marks[language] = usual_marks(sentences, before.get(language) or CUSTOMARY.get(language, STRAIGHT))
    return marks


def _directions(store: Store, recipe: Recipe) -> list[Direction]:
    return [store.direction, store.direction.reverse] if recipe.both_directions else [store.direction]


def new_transformer(store: Store, recipe: Recipe, base: Base | None) -> Transformer:
    """With the base's weights or seeded random ones, and able to write the pieces of the store's targets."""
    directions = _directions(store, recipe)
    if base:
        config = base.model.info.config
    else:
        config = ModelConfig(len(store.tokenizer), PAD_ID, store.tokenizer.end_id, (), recipe.architecture)
    starts = (store.tokenizer.start_id(target) for _, target in directions)
    config = replace(config, start_ids=tuple(start for start in starts if start is not None) or config.start_ids)
    torch.manual_seed(recipe.seed)
    transformer = Transformer(config, recipe.dropout)
    weights = base.model.transformer.state_dict() if base else {}
    mask = torch.zeros_like(transformer.output_mask)
    for index, direction in enumerate(directions):
        mask[index, store.pieces[1 - index]] = True
        if base and direction in base.model.info.directions:  # it keeps the words that the new text lacks
            mask[index] |= weights["output_mask"][base.model.info.directions.index(direction)]
    transformer.load_state_dict(weights | {"output_mask": mask}, strict=bool(base))
    return transformer


def starting_model(store: Store, recipe: Recipe, base: Base | None, device: torch.device, resuming: bool) -> Model:
    """If `resuming`, a checkpoint will replace the weights, so no pretrained encoder or parent is needed."""
    transformer = new_transformer(store, recipe, base)
    parent = load_parent(recipe.transfer) if recipe.transfer and not resuming else None
    if parent:
        start_from_parent(transformer, store.tokenizer, parent, recipe.embeddings)
    elif recipe.embeddings and not resuming:
        start_from_encoder(list(transformer.embeddings), store.tokenizer, recipe.embeddings)
    data = [
        {
            "name": source.name,
            "pairs": source.pairs,
            "weight": uses[0],
            "reverse_weight": uses[-1],
            "terms": source.terms,
        }
        for source, *uses in zip(store.sources, *recipe.uses, strict=True)
    ]
    info = ModelInfo(
        _directions(store, recipe),
        transformer.config,
        simplified=store.cleaned,
        marks=_marks(store, base.model.info.marks if base else {}),
        trial=store.trial or bool(recipe.max_steps),
        parent=Path(recipe.transfer).resolve().name if recipe.transfer else None,
        embeddings=recipe.embeddings,
        data=data,
        notice=parent.info.notice if parent else "",
    )
    if base:
        before = base.model.info
        info = replace(info, base=base.name, data=data + before.data, notice=before.notice)
        info = replace(info, parent=before.parent, embeddings=before.embeddings)
    return Model(info, transformer.to(device), store.tokenizer)
