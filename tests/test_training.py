import random
import re
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import random_transformer, run, toy_pairs, write_table

import mt
from mt import Translator
from mt.data.batches import Pairs, make_batch, padded, split_batch, with_usual_shape
from mt.data.noise import as_typed
from mt.languages import Direction
from mt.model.config import Architecture, ModelConfig
from mt.model.transformer import Transformer
from mt.search.beam import SearchSettings, beam_search
from mt.search.decoder import Decoder
from mt.storage.folder import load_model
from mt.training import step
from mt.training.distributed import ProcessGroup
from mt.training.learner import Learner
from mt.training.optimisers import orthogonalise
from mt.training.recipe import Recipe
from mt.training.sampled_softmax import PieceSampler
from mt.training.validation import Scores, Validator

CPU = torch.device("cpu")


def copy_task(count):
    draw = random.Random(0)
    sentences = [[draw.randrange(3, 13) for _ in range(draw.randint(2, 7))] + [1] for _ in range(count)]
    return sentences, Pairs.of(sentences, sentences)


@pytest.mark.parametrize(
    ("norm", "settings"), [("pre", {"output_samples": 2}), ("post", {"optimiser": "adamw", "exact": True})]
)
def test_tiny_model_learns_to_copy(norm, settings):
    torch.manual_seed(0)
    model = Transformer(ModelConfig(13, 0, 1, (2,), Architecture(1, 1, 64, 4, 128, norm)))
    (sentences, pairs), recipe = copy_task(2100), Recipe(learning_rate=6e-3, **settings)
    learner = Learner(model, pairs, recipe, ProcessGroup(CPU))
    for index in range(400):
        learner.step(index, 0, np.arange(50) + 50 * (index % 40), recipe.learning_rate_at((index + 0.5) / 400))
    found = beam_search(Decoder(model.eval(), 0), padded(sentences[2000:], 0), SearchSettings())
    assert sum([*best.ids, 1] == unseen for (best, *_), unseen in zip(found, sentences[2000:], strict=True)) >= 95


@pytest.mark.parametrize("shape", [(16, 16), (16, 48), (48, 16)])
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16, torch.float16])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape, precision):
    left, _, right = torch.linalg.svd(torch.randn(3, *shape), full_matrices=False)
    result = orthogonalise(left * torch.logspace(-1.3, 0, 16) @ right * 1e-6, precision).float()
    assert (result - left @ right).norm(dim=(1, 2)).max() < 0.3 * 16**0.5
    assert not orthogonalise(torch.zeros(1, *shape), precision).any()


def test_out_of_memory_shrinks_the_parts_and_keeps_the_update(monkeypatch):
    _, pairs = copy_task(37)
    whole, parts = (Learner(random_transformer(), pairs, Recipe(exact=True), ProcessGroup(CPU)) for _ in range(2))
    expected, backpropagate = whole.step(0, 0, np.arange(37), 0.0), step.backpropagate

    def limited(transformer, recipe, batch, *others):
        loss = backpropagate(transformer, recipe, batch, *others)
        if len(batch.source) > 10:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return loss

    monkeypatch.setattr(step, "backpropagate", limited)
    torch.testing.assert_close(parts.step(0, 0, np.arange(37), 0.0), expected)
    torch.testing.assert_close(parts.state(), whole.state())


def test_workers_make_the_update_of_one(two_threads):
    two = Learner(random_transformer(), copy_task(37)[1], Recipe(precision="float32", consistency=1), ProcessGroup(CPU))
    loss = two.step(0, 0, np.arange(37), 0.0)
    torch.set_num_threads(1)
    one = Learner(random_transformer(), two.pairs, two.recipe, ProcessGroup(CPU))
    assert (len(two.kernels.replicas), len(one.kernels.replicas)) == (2, 1)
    torch.testing.assert_close(one.step(0, 0, np.arange(37), 0.0), loss)
    torch.testing.assert_close(one.state(), two.state())


@pytest.mark.parametrize("precision", [None, "bfloat16"])
def test_step_with_a_loss_that_is_not_finite_changes_nothing(precision):
    learner = Learner(random_transformer(), copy_task(9)[1], Recipe(precision=precision), ProcessGroup(CPU))
    learner.step(0, 0, np.arange(9), 0.1)
    learner.transformer.output_bias[5] = torch.nan
    before = learner.state()
    assert learner.step(1, 0, np.arange(9), 0.1)[0].isnan()
    torch.testing.assert_close(learner.state(), before, equal_nan=True)


def test_float16_halves_its_loss_scale_until_the_gradients_fit():
    half, single = (
        Learner(random_transformer(), copy_task(9)[1], Recipe(precision=name), ProcessGroup(CPU))
        for name in ("float16", "float32")
    )
    half.loss_scale.fill_(2.0**26)
    skipped = next(index for index in range(20) if half.step(index, 0, np.arange(9), 0.0)[0].isfinite())
    assert skipped > 2 and half.state()["loss_scale"] == pytest.approx(2.0 ** (26 - skipped), rel=0.01)
    single.step(0, 0, np.arange(9), 0.0)
    ours, expected = (learner.state()["optimiser1/0.velocity"] for learner in (half, single))
    assert (ours - expected).norm() < 0.02 * expected.norm()


def test_gpu_step_never_reads_a_result(monkeypatch):
    """The meta device has no values, so reading one, or a shape that depends on them, is an error."""
    model, meta = random_transformer(), torch.device("meta")
    pieces = model.pieces(0)
    monkeypatch.setattr(Transformer, "pieces", lambda *_: pieces)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    learner = Learner(model.to(meta), copy_task(9)[1], Recipe(precision="float16", consistency=1), ProcessGroup(meta))
    loss, tokens = learner.step(0, 0, np.arange(9), 0.1)
    assert loss.is_meta and tokens == learner.pairs.lengths[:, 1].sum()


@pytest.mark.parametrize("exact", [True, False])
def test_validation_uses_no_dropout_and_returns_to_training_mode(toy_run, exact):
    model = load_model(toy_run, CPU)
    validator = Validator(model, toy_pairs("zh-en", 20), exact)
    expected = validator()
    model.transformer.train().dropout.p = 0.9
    assert validator() == expected and all(module.training for module in model.transformer.modules())


def test_sampled_softmax_learns_the_distribution_of_the_whole_one():
    """At the true logits, the gradient of a rare piece, a common one and any between averages zero."""
    draw, chances = np.random.default_rng(0), 1 / np.arange(1, 61) / np.sum(1 / np.arange(1, 61))
    corpus = draw.choice(60, (5000, 10), p=chances)
    sampler, gradient = PieceSampler(np.arange(60), Pairs.of(corpus, corpus), 1, samples=10), np.zeros(60)
    for labels in draw.choice(60, (3000, 20), p=chances):
        pieces, offsets = sampler(labels, draw)
        weights = chances[pieces] * np.exp(offsets)
        gradient[pieces] += weights / weights.sum() / 3000
        assert len(pieces) < 40 and set(labels) <= set(pieces)
    for part in (slice(0, 3), slice(3, 20), slice(20, 60)):
        assert gradient[part].sum() == pytest.approx(chances[part].sum(), rel=0.06)


def test_sampled_softmax_allows_for_replayed_pieces_that_the_corpus_lacks():
    corpus, replayed = [list(range(10))] * 100, [[50, 51]]
    sampler = PieceSampler(np.arange(60), Pairs.of(corpus, corpus), 1, samples=10)

    def offset():
        pieces, offsets = sampler(np.array([*range(10), *[50, 51] * 5]), np.random.default_rng(0))
        return offsets[pieces == 50].item()

    assert offset() > 2  # as for a piece that is seldom scored
    sampler.expect(np.concatenate(replayed), share=0.5)
    assert offset() < 0.01  # it is in nearly every batch


def test_source_noise_changes_only_case_and_punctuation():
    draw = np.random.default_rng(0)
    cases = {
        "Hi, it's 3.5 km.": {"Hi, it's 3.5 km", "hi it's 3.5 km", "hi, it's 3.5 km."},
        "你好，我来了。": {"你好，我来了", "你好 我来了", "你好，我来了。"},
        "log out": {"Log Out", "log out"},
        "。": {"。"},
    }
    for sentence, forms in cases.items():
        assert {as_typed(sentence, draw) for _ in range(40)} == forms


def test_apples_gpu_gets_few_shapes_and_the_same_gradients():
    model, draw, shapes = random_transformer(), np.random.default_rng(0), set()
    for longest in draw.integers(3, 200, 300):
        sentences = [[5] * draw.integers(longest // 2 + 1, longest + 1) for _ in range(2400 // longest)]
        for part in split_batch(make_batch(sentences, sentences[::-1], 0, model.config), 0, 8192):
            shapes.add(tuple(tensor.shape for tensor in with_usual_shape(part, 0)))
    assert len(shapes) < 30

    def gradients(batch):
        model.zero_grad()
        loss = step.backpropagate(model, Recipe(), batch, model.pieces(0), torch.zeros(18), 1.0)
        return loss, [weight.grad for weight in model.parameters()]

    batch = make_batch(copy_task(9)[0], copy_task(9)[0], 0, model.config)
    torch.testing.assert_close(gradients(with_usual_shape(batch, 0)), gradients(batch), atol=1e-4, rtol=1e-4)


def test_a_run_reports_and_leaves_a_whole_folder(project):
    folder, console = project[0] / "runs" / "zh-en", project[1]
    for part in (
        "Device: ",
        "will take about",
        "tokens/s",
        "validation loss",
        "reference: The ",
        "app.py --model runs",
    ):
        assert part in console
    metrics = pd.read_csv(folder / "metrics.csv")
    assert metrics.valid_bleu.max() > 99 and metrics.learning_rate.iloc[-1] == 0 and metrics.epoch.iloc[-1] == 8
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert "| translation2019zh | 1,000 |" in (folder / "README.md").read_text("utf-8")
    assert not any(str(project[0]).encode() in path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize(
    ("direction", "options"), [("fr-en", []), ("ja-en", ["--norm", "post", "--separate-embeddings"])]
)
def test_any_pair_trains_in_both_directions(command, direction, options):
    pairs = toy_pairs(direction, 520)
    data = write_table(Path("pairs.tsv"), direction, pairs[:500])
    command(
        "train",
        "--direction",
        direction,
        "--data",
        data,
        "--both-directions",
        "--epochs",
        8,
        "--learning-rate",
        2e-3,
        *options,
    )
    sides = list(zip(*pairs[500:], strict=True))
    for way, (sources, targets) in ((direction, sides), (Direction.parse(direction).reverse, sides[::-1])):
        outputs = Translator.load(way, f"runs/{direction}").translate(sources)
        assert sum(output == target for output, target in zip(outputs, targets, strict=True)) >= 17


def test_model_of_curly_apostrophes_reads_either_shape(command):
    pairs = [(french.replace("Le ", "L’un ", 1), english) for french, english in toy_pairs("fr-en", 220)]
    command("train", "--direction", "fr-en", "--data", write_table(Path("a.tsv"), "fr-en", pairs), "--max-steps", 1)
    translator = Translator.load("fr-en", "runs/fr-en")
    assert translator.model.info.marks == {"fr": '’""', "en": '\'""'}
    for text in ("L'un chat", "L’un chat"):
        (sentence,) = translator.alternatives(text)
        assert "".join(translator.explain(sentence).source_pieces) == "L’un chat"


def test_a_source_can_train_one_direction_only(command, monkeypatch):
    pairs, rows, step = toy_pairs("de-en", 90), {0: [], 1: []}, Learner.step
    files = [write_table(Path(f"{n}.tsv"), "de-en", pairs[30 * n : 30 * n + 30]) for n in range(3)]
    monkeypatch.setattr(Learner, "step", lambda *given: rows[given[2]].extend(given[3]) or step(*given))
    options = "--direction de-en --both-directions --epochs 1 --weights 1 2 --reverse-weights 1 0"
    command("train", *options.split(), "--data", *files[:2], "--valid", files[2])
    assert sorted(rows[0]) == sorted([*range(60), *range(30, 60)]) and sorted(rows[1]) == list(range(30))
    assert "| 30 | 2, reverse 0 |" in Path("runs/de-en/README.md").read_text("utf-8")


def test_stops_early_and_keeps_the_best_weights(command, monkeypatch):
    weights, bleus = [], iter([5, 9, 7, 8, 99])

    def validate(self):
        weights.append(self.model.transformer.embeddings[0].detach().clone())
        return Scores(1.0, {"de-en": next(bleus)})

    monkeypatch.setattr(Validator, "__call__", validate)
    data = write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 50))
    _, console = command("train", "--direction", "de-en", "--data", data, "--validate-every", 2, "--patience", 2)
    model = load_model(Path("runs/de-en"), CPU)
    assert "Stopped early" in console and len(weights) == 4 and model.info.validation_bleu == {"de-en": 9}
    assert torch.equal(model.transformer.embeddings[0], weights[1])


def test_time_budget_ends_annealed(command):
    data = write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 500))
    command("train", "--direction", "de-en", "--data", data, "--max-minutes", 0.03)
    last = pd.read_csv("runs/de-en/metrics.csv").iloc[-1]
    assert last.learning_rate == 0 and last.epoch < 200


@pytest.mark.parametrize(
    ("limits", "validations"), [({"max_minutes": 30}, 7), ({"max_minutes": 60, "max_steps": 300}, 6)]
)
def test_validating_takes_little_of_a_run_that_time_limits(monkeypatch, limits, validations):
    """On a clock that a step moves by 1 s and a validation by 15 s."""
    clock = SimpleNamespace(seconds=0.0, monotonic=lambda: clock.seconds)

    def taking(seconds, result):
        def call(*_):
            clock.seconds += seconds
            return result

        return call

    monkeypatch.setattr("mt.training.loop.time", clock)
    monkeypatch.setattr(Learner, "step", taking(1, (torch.tensor(1.0), 1)))
    monkeypatch.setattr(Validator, "__call__", taking(15, Scores(1.0, {"de-en": 1.0})))
    data = write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 500))
    run = mt.train("de-en", data=data, layers=(1, 1), width=16, patience=99, **limits)
    assert len(pd.read_csv(run / "metrics.csv")) == validations


def test_prepared_store_trains_and_translates_on_a_bare_host(command, tmp_path):
    data = write_table(Path("pairs.tsv"), "zh-en", toy_pairs("zh-en", 50))
    store, _ = command("train", "--direction", "zh-en", "--data", data, "--prepare-only")
    data.unlink()
    absent = ["gradio", "evaluate", "datasets", "opencc", "sentencex", "charset_normalizer", "openpyxl"]
    script = tmp_path / "bare.py"
    script.write_text(
        "import sys\n"
        f"sys.modules |= dict.fromkeys({absent!r})\n"
        "import mt.cli\n"
        f"assert mt.cli.main(['train', '--direction', 'zh-en', '--data', {store.strip()!r}, '--epochs', '1']) == 0\n"
        "print(mt.Translator.load('zh-en', 'runs/zh-en').translate(['红猫咬大狗。老牛咬大狗。'])[0])\n",
        encoding="utf-8",
    )
    assert run(script, cwd=tmp_path)[0].strip()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--direction chinese", "not a direction"),
        ("--direction de-en --data missing.tsv", "Cannot find missing.tsv"),
        ("--direction zh-en --data multi30k", "holds de and en"),
        ("--direction de-en --data pairs.tsv --epochs 0", "at least 1"),
        ("--direction de-en --data pairs.tsv --max-minutes nan", "not a number"),
        ("--direction de-en --data pairs.tsv --weights 1 2", "2 --weights for 1"),
        ("--direction de-en --data pairs.tsv --weights 0", "nothing to train on"),
        ("--direction de-en --data pairs.tsv --reverse-weights 1", "add --both-directions"),
        ("--direction de-en --data pairs.tsv --both-directions --reverse-weights 1 0", "2 --reverse-weights for 1"),
        ("--direction de-en --data pairs.tsv --device tpu", "not a device"),
        ("--direction de-en --data pairs.tsv --vocab-size 270", "cannot hold"),
        ("--direction de-en --data pairs.tsv --valid pairs.tsv", "Nothing is left.*overlapping"),
        ("--direction de-en --data pairs.tsv --output pairs.tsv", "already exists"),
        ("--direction de-en --data pairs.tsv --consistency 1 --dropout 0", "under dropout"),
        ("--direction de-en --resume", "no unfinished"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_run(command, options, message):
    write_table(Path("pairs.tsv"), "de-en", toy_pairs("de-en", 30))
    assert re.search(message, command("train", *options.split(), fails=True))
    assert not list(Path().glob("runs/*"))
