"""What a recipe gives a run: its seconds for training, and the batches of each epoch."""

import numpy as np

from mt.data.batches import group_by_length, in_order, plan_epoch
from mt.data.store import Store
from mt.training.recipe import Recipe

CLOSING_SECONDS = 6  # of a time budget, left for the plot, the examples and loading the bundled model
COMPARED_PAIRS = 200  # of the validation set, which the run and the bundled model both translate at the end


def training_seconds(recipe: Recipe, overhead: float) -> float:
    """The whole command keeps to its time limit, unless the work before and after training takes half of it."""
    seconds = 60 * (recipe.max_minutes or np.inf)
    return max(seconds - overhead - CLOSING_SECONDS, seconds / 2)


def epoch_batches(store: Store, recipe: Recipe, epoch: int, share: float = 1.0) -> list[tuple[int, np.ndarray]]:
    """The direction's index and the rows of each batch in this epoch, or in a share of it."""

    def group(rows: np.ndarray) -> list[np.ndarray]:
        if recipe.batch_sentences:
            size = recipe.batch_sentences * recipe.accumulate
            return np.split(rows, range(size, len(rows), size))
        if recipe.sorted_batches:
            return group_by_length(store.pairs, rows, recipe.batch_tokens)
        return in_order(store.pairs, rows, recipe.batch_tokens)

    uses = [[share * weight for weight in weights] for weights in recipe.uses]
    return plan_epoch([source.pairs for source in store.sources], uses, group, [recipe.seed, epoch])
