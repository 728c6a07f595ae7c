"""`mt.score`: from the names of models and files to a table of scores."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mt.data.readers import ReadOptions
from mt.evaluation.comparison import Comparison
from mt.evaluation.testset import assemble_test_set
from mt.languages import Direction
from mt.storage.lookup import find_model


def score(direction: str | Direction, models: Sequence[str | Path], data: str | None = None) -> pd.DataFrame:
    """A row of scores for each model."""
    direction = Direction.parse(str(direction))
    folders = [find_model(model, direction) for model in models]
    comparison = Comparison(assemble_test_set(direction, ReadOptions(), data, None, [], folders))
    for model, folder in zip(models, folders, strict=True):
        comparison.add_model(str(model), folder, beam_size=4)
    return pd.DataFrame([{"system": system.name, **system.facts} for system in comparison.systems])
