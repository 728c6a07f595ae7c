"""`--transfer`: a new model, with a vocabulary of its own, starts from what a model of another pair has learnt.

The parent's layers already read English, write it, and align two sentences (Zoph et al. 2016). They go on working
if each new piece gets an embedding where the parent would have put it.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mt.data.tokenizers import Tokenizer
from mt.data.tokenizers.subwords import Subwords
from mt.errors import UserError
from mt.model.transformer import Transformer
from mt.storage.folder import Model, load_model
from mt.storage.info import BUNDLED, models_in
from mt.training.embeddings import encoder_features

RIDGE = 0.1  # keeps the fit from leaning on features that the parent's pieces hardly have


def parent_folder(name: str) -> Path:
    """A pair names its bundled model; ./zh-en is a folder of the same name."""
    return BUNDLED / name if name in bundled_pairs() else Path(name)


def bundled_pairs() -> list[str]:
    return [folder.name for folder in models_in(BUNDLED)]


def load_parent(name: str) -> Model:
    if not parent_folder(name).is_dir():
        raise UserError(f"--transfer found no folder {name}: name a model's folder, or {' or '.join(bundled_pairs())}.")
    parent = load_model(parent_folder(name), torch.device("cpu"))
    if not isinstance(parent.tokenizer, Subwords):
        raise UserError(f"--transfer needs a model that train.py made with the default recipe, and {name} is not one.")
    return parent


def shape_of(parent: Model) -> dict[str, Any]:
    """The settings of a `Recipe` that give a model of the same shape."""
    shape = parent.info.config.architecture
    names = ("width", "heads", "feed_forward", "positions", "norm", "tied_embeddings")
    return {"layers": (shape.encoder_layers, shape.decoder_layers)} | {name: getattr(shape, name) for name in names}


@torch.no_grad()
def start_from_parent(transformer: Transformer, tokenizer: Tokenizer, parent: Model, encoder: str | None) -> None:
    """Copy the parent's layers, and the embeddings of the pieces that both have.

    The other pieces get the embedding that the named encoder's features predict; without an encoder, a random one.
    """
    assert isinstance(tokenizer, Subwords) and isinstance(parent.tokenizer, Subwords)
    for name, weight in parent.transformer.named_parameters():
        if not name.startswith("embeddings."):
            transformer.get_parameter(name).copy_(weight)

    parent_ids = {piece: index for index, piece in enumerate(parent.tokenizer.vocabulary)}
    shared = [index for index, piece in enumerate(tokenizer.vocabulary) if piece in parent_ids]
    shared_in_parent = [parent_ids[tokenizer.vocabulary[index]] for index in shared]
    if encoder:
        _predict_rows(transformer, tokenizer, parent.transformer, parent.tokenizer, encoder)
    for table, parent_table in zip(transformer.embeddings, parent.transformer.embeddings, strict=True):
        table[shared] = parent_table[shared_in_parent]


def _predict_rows(
    child: Transformer, tokenizer: Subwords, parent: Transformer, parent_tokenizer: Subwords, encoder: str
) -> None:
    """Fit a linear map from the encoder's features to the parent's embeddings, and apply it to the child's pieces."""
    texts, parent_texts = tokenizer.texts(), parent_tokenizer.texts()
    known, features = encoder_features(dict.fromkeys([*texts.values(), *parent_texts.values()]), encoder, child.device)
    features = torch.cat([features, torch.ones(len(features), 1)], dim=1)  # the last column gives the map a bias
    rows = {text: row for row, text in enumerate(known)}

    def spelt(pieces: dict[int, str]) -> tuple[list[int], Tensor]:
        ids = [index for index, text in pieces.items() if text in rows]
        return ids, features[[rows[pieces[index]] for index in ids]]

    (ids, inputs), (parent_ids, parent_inputs) = spelt(texts), spelt(parent_texts)
    gram = parent_inputs.T @ parent_inputs + RIDGE * torch.eye(features.size(1))
    for table, parent_table in zip(child.embeddings, parent.embeddings, strict=True):
        learnt = parent_table[parent_ids]
        linear_map = torch.linalg.solve(gram, parent_inputs.T @ learnt)
        table[ids] = normalize(inputs @ linear_map) * learnt.norm(dim=1).mean()
