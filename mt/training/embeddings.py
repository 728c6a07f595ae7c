"""`--embeddings`: a start for the embedding table, taken from a pretrained encoder of transformers.

A multilingual encoder already puts "invoice" near "Rechnung" and "Invoice". A translator that starts from that
learns rare words from far fewer examples.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from mt.console import progress_bar
from mt.data.tokenizers import Tokenizer
from mt.data.tokenizers.subwords import Subwords
from mt.errors import UserError

ROW_NORM = 1.5
PIECES_AT_ONCE = 512


@torch.no_grad()
def start_from_encoder(tables: Sequence[Tensor], tokenizer: Tokenizer, name: str) -> None:
    """Write over each row of the (pieces, width) tables whose piece the named encoder can spell."""
    if not isinstance(tokenizer, Subwords):
        raise UserError("--embeddings needs the default tokenizer: leave out --recipe or --embeddings.")
    ids = {text: index for index, text in tokenizer.texts().items()}
    known, features = encoder_features(ids, name, tables[0].device)
    rows = _principal_components(features, tables[0].size(1))
    for table in tables:
        table[[ids[text] for text in known]] = ROW_NORM * normalize(rows).to(table.device)


def encoder_features(texts: Iterable[str], name: str, device: torch.device) -> tuple[list[str], Tensor]:
    """The texts that the named encoder can spell, and a row of features for each."""
    encoder, tokenizer = _load(name)
    ids = _ids_by_text(tokenizer)
    spellings = {text: _spell(text, ids) for text in texts}
    known = sorted((text for text in spellings if spellings[text]), key=lambda text: len(spellings[text]))
    if not known:
        raise UserError(f"{name} can spell none of this text: name a multilingual encoder.")
    return known, _features(encoder.to(device), tokenizer, [spellings[text] for text in known]).cpu()


def _load(name: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    try:
        encoder = AutoModel.from_pretrained(name, dtype=torch.float32, trust_remote_code=False)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not load the encoder {name} ({type(error).__name__}): check the name and the connection, "
            "or download it elsewhere and give its folder."
        ) from error
    return encoder.get_encoder() if encoder.config.is_encoder_decoder else encoder, tokenizer


def _ids_by_text(tokenizer: Any) -> dict[str, int]:
    """What each of the encoder's tokens writes after another, with a space if it starts a word."""
    before = tokenizer.encode("a", add_special_tokens=False)
    ids = sorted(set(range(len(tokenizer))) - set(tokenizer.all_special_ids), reverse=True)
    texts = tokenizer.batch_decode([[*before, index] for index in ids], clean_up_tokenization_spaces=False)
    skipped = len(tokenizer.decode(before))
    return {text[skipped:]: index for text, index in zip(texts, ids, strict=True)}


def _spell(text: str, ids: dict[str, int]) -> list[int]:
    """The text in the encoder's tokens, by longest match. Characters that it lacks are left out."""
    spelling = []
    while text:
        for end in range(len(text), 0, -1):
            forms = (text[:end], text[:end].lower(), " " + text[:end])
            if found := [ids[form] for form in forms if form in ids]:
                spelling.append(found[0])
                break
        text = text[end:]
    return spelling


def _features(encoder: Any, tokenizer: Any, spellings: list[list[int]]) -> Tensor:
    """(pieces, 2 * the encoder's width): the mean of a piece's embeddings, beside the encoder's mean output for it."""
    first = [tokenizer.cls_token_id] if tokenizer.cls_token_id is not None else []
    last = [tokenizer.sep_token_id] if tokenizer.sep_token_id is not None else []
    table = encoder.get_input_embeddings().weight
    inputs, outputs = [], []
    for start in progress_bar(iterable=range(0, len(spellings), PIECES_AT_ONCE), desc="Embedding the pieces"):
        batch = spellings[start : start + PIECES_AT_ONCE]
        framed = [torch.tensor([*first, *spelling, *last], device=table.device) for spelling in batch]
        ids = torch.nn.utils.rnn.pad_sequence(framed, batch_first=True, padding_value=tokenizer.pad_token_id or 0)
        mask = torch.nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in framed], batch_first=True)
        states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        outputs.append((states * mask[:, :, None]).sum(1) / mask.sum(1, keepdim=True))
        inputs.append(torch.stack([table[spelling].mean(0) for spelling in batch]))
    halves = torch.cat(inputs), torch.cat(outputs)
    return torch.cat([normalize(half - half.mean(0)) for half in halves], dim=1)


def _principal_components(features: Tensor, width: int) -> Tensor:
    """(pieces, width). Each component is scaled by the root of its singular value, so that the weak ones count too."""
    left, singular_values, _ = torch.linalg.svd(features, full_matrices=False)
    components = (left * singular_values.sqrt())[:, :width]
    # A random rotation spreads the strong components over all columns, which suits Adam and 8-bit rounding.
    rotation, _ = torch.linalg.qr(torch.randn(width, width))
    return components @ rotation[: components.size(1)]
