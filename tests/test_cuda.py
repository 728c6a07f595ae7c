"""These run wherever there is an NVIDIA card."""

from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import random_transformer, toy_pairs, write_table

import mt
from mt.data.batches import Pairs, padded
from mt.search.beam import SearchSettings, beam_search
from mt.search.decoder import Decoder
from mt.training.distributed import ProcessGroup
from mt.training.learner import Learner
from mt.training.recipe import Recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
SENTENCES = [[3, 4, 5, 3, 4, 5, 1], [5, 1], [4, 4, 3, 1]]


def test_gpu_checkpoint_translates_alike_on_the_cpu():
    pairs = toy_pairs("de-en", 1100)
    run = mt.train("de-en", data=write_table(Path("a.tsv"), "de-en", pairs[:1000]), epochs=8, device="cuda")
    sources, references = zip(*pairs[1000:], strict=True)
    on_gpu, on_cpu = (mt.Translator.load("de-en", run, device).translate(sources) for device in ("cuda", "cpu"))
    assert np.mean(np.array(on_gpu) == on_cpu) >= 0.98 and np.mean(np.array(on_gpu) == references) >= 0.9


@pytest.mark.parametrize("settings", [SearchSettings(1), SearchSettings().pruned(), SearchSettings(3, 3)])
def test_search_finds_the_same_as_on_the_cpu(settings):
    def found(device):
        results = beam_search(Decoder(random_transformer().to(device), 0), padded(SENTENCES, 0).to(device), settings)
        return [hypotheses[0].ids for hypotheses in results]

    assert found("cuda") == found("cpu")


@pytest.mark.parametrize("precision", ["float32", "float16", None])
def test_step_has_the_cpus_gradients(precision):
    def gradients(name, precision):
        device, recipe = torch.device(name), Recipe(precision=precision, optimiser="adamw")
        learner = Learner(random_transformer().to(device), Pairs.of(SENTENCES, SENTENCES), recipe, ProcessGroup(device))
        learner.step(0, 0, np.arange(3), 0.0)
        return torch.cat([mean.flatten() for key, mean in learner.state().items() if key.endswith("exp_avg")])

    expected = gradients("cpu", "float32")
    assert (gradients("cuda", precision) - expected).norm() < 0.1 * expected.norm()
