"""`--recipe`: the settings of two well-known tutorials, for comparison. Options that are given overrule them."""

from typing import Any

_SHARED = {"size": "base", "optimiser": "adamw", "weight_decay": 0.0, "clip_norm": None, "dropout": 0.1}
_SHARED |= {"batch_sentences": 32, "consistency": 0.0}
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "annotated": {  # The Annotated Transformer (Rush 2018; Huang et al. 2022)
        **_SHARED,
        "tokenizer": "words",
        "max_length": 72,
        "tied_embeddings": False,
        "accumulate": 10,
        "epsilon": 1e-9,
        "schedule": "noam",
        "warm_up_batches": 3000,
        "learning_rate": (512 * 3000) ** -0.5,
        "keep_epochs": True,
        "patience": 8,
        "epochs": 8,
    },
    "bert-vocab": {
        **_SHARED,
        "tokenizer": "bert",
        "norm": "post",
        "label_smoothing": 0.0,
        "betas": (0.9, 0.999),
        "schedule": "plateau",
        "learning_rate": 1e-4,
        "validate_every": 1000,
        "patience": 5,
    },
}


def with_recipe(options: dict[str, Any]) -> dict[str, Any]:
    name = options.get("recipe", "default")
    settings = RECIPES[name] | options | {"recipe": name}
    if "batch_tokens" in options:
        settings.pop("batch_sentences", None)
    return settings
