from functools import partial

import numpy as np
import pytest
import torch
from helpers import random_transformer, toy_pairs, write_table

import mt
from mt.data.batches import Pairs
from mt.training import learner
from mt.training.distributed import ProcessGroup
from mt.training.recipe import Recipe

SENTENCES = [[3, 4, 5, 3, 4, 5, 1], [5, 1], [4, 4, 3, 1], [3, 3, 1]]


def test_compiled_layers_learn_the_same_and_compile_once_for_all_shapes(monkeypatch):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def trained(compile):
        recipe = Recipe(exact=True, compile=compile, dropout=0)
        one = learner.Learner(random_transformer(), Pairs.of(SENTENCES, SENTENCES), recipe, ProcessGroup(cpu))
        for step, rows in enumerate([[0, 1, 2], [2, 3], [1, 2, 3]]):
            one.step(step, 0, np.array(rows), 1e-3)
        return one.state()

    cpu = torch.device("cpu")
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    monkeypatch.setattr(learner, "can_compile", lambda device: True)
    torch.testing.assert_close(trained(compile=True), trained(compile=False))
    assert len(graphs) == 3  # an encoder layer, a decoder layer and the loss


def test_compile_says_when_it_cannot_be_used(tmp_path, capsys):
    options = {"data": write_table(tmp_path / "a.tsv", "de-en", toy_pairs("de-en", 60)), "compile": True}
    mt.train("de-en", device="cpu", max_steps=1, layers=(1, 1), width=16, **options)
    assert "Training without --compile" in capsys.readouterr().err
    with pytest.raises(mt.UserError, match="leave out --exact or --compile"):
        mt.train("de-en", exact=True, **options)


def test_pieces_for_tensor_cores_are_a_multiple_of_8_where_the_vocabulary_allows():
    assert learner.for_tensor_cores(np.array([2, 5, 6, 9, 11]), 20).tolist() == [0, 1, 2, 3, 5, 6, 9, 11]
    assert learner.for_tensor_cores(np.arange(2, 10), 20).tolist() == list(range(2, 10))
    assert learner.for_tensor_cores(np.array([1, 2]), 3).tolist() == [0, 1, 2]
