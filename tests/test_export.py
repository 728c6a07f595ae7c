from itertools import product
from pathlib import Path

import ctranslate2
import pytest
import torch
from helpers import CORPORA, needs_corpora, randomised, toy_pairs, translate_as_the_card_says
from transformers import AutoTokenizer

from mt import Translator, UserError
from mt.data.readers import read_lines
from mt.data.tokenizers.base import END_ID, PAD_ID
from mt.data.tokenizers.subwords import Subwords
from mt.demo.testsets import examples
from mt.evaluation.scores import corpus_bleu
from mt.languages import Direction
from mt.model.config import Architecture, ModelConfig
from mt.model.transformer import Transformer
from mt.storage.folder import Model, save_model
from mt.storage.info import ModelInfo

KINDS = ["transformers", "ctranslate2"]


@pytest.mark.parametrize(
    ("norm", "tied", "positions"),
    [*product(["pre", "post"], [True, False], ["sinusoidal"]), ("pre", True, "learned"), ("post", False, "none")],
)
@torch.no_grad()
def test_both_libraries_give_our_probabilities_in_the_chosen_direction(command, norm, tied, positions):
    pairs, directions = toy_pairs("de-en", 50), [Direction("de", "en"), Direction("en", "de")]
    tokenizer = Subwords.learn([text for pair in pairs for text in pair], directions[0], 330)
    shape = Architecture(2, 1, 16, 2, 32, norm, positions=positions, tied_embeddings=tied)
    config = ModelConfig(len(tokenizer), PAD_ID, END_ID, (tokenizer.start_id("en"), tokenizer.start_id("de")), shape)
    model = randomised(Transformer(config))
    model.output_mask[1, :261] = torch.arange(261) == END_ID
    Path("ours").mkdir()
    save_model(Model(ModelInfo(directions, config), model, tokenizer), Path("ours"))
    export = ["export", "--direction", "en-de", "--model", "ours"]
    command(*export, "--format", "ctranslate2", "--output", "ctranslate2")
    assert "# English → German" in Path("ctranslate2/README.md").read_text("utf-8")

    target, source = tokenizer.encode(pairs[0])
    written, labels = model.pieces(1), torch.tensor(target)
    states = model(torch.tensor([source]), torch.tensor([[config.start_ids[1], *target[:-1]]]))[0]
    ours = model.output_layer(written)(states).log_softmax(-1)[written == labels[:, None]]
    pieces = [[[tokenizer.vocabulary[n] for n in ids[:-1]]] for ids in (source, target)]
    (scored,) = ctranslate2.Translator("ctranslate2", intra_threads=1).score_batch(*pieces)
    assert scored.log_probs == pytest.approx(ours.tolist(), abs=1e-3)

    export += ["--format", "transformers", "--output", "transformers"]
    if positions != "sinusoidal":
        assert f"cannot hold --positions {positions}" in command(*export, fails=True)
        assert not Path("transformers").exists()
        return
    command(*export)
    loss = Translator.load("en-de", "transformers").model.transformer(torch.tensor([source]), labels=labels[None]).loss
    assert float(loss) == pytest.approx(-float(ours.mean()), abs=1e-4)
    with pytest.raises(UserError, match="translates en-de, not de-en"):
        Translator.load("de-en", "transformers")


@pytest.mark.parametrize("kind", KINDS)
def test_card_shows_how_to_translate_and_no_hashes_leave(command, toy_run, kind):
    sources, targets = map(list, zip(*toy_pairs("zh-en", 10), strict=True))
    arguments = ["export", "--direction", "zh-en", "--format", kind, "--output", "out"]
    command(*arguments)
    assert translate_as_the_card_says(Path("out"), sources) == targets
    assert (toy_run / "seen.bin").exists() and not Path("out/seen.bin").exists()
    assert "already exists" in command(*arguments, fails=True)


def test_exported_tokenizer_gives_our_ids_and_the_card_our_terms(command):
    command("export", "--direction", "en-zh", "--format", "transformers", "--output", "out")
    texts = [text for pair in examples(Direction("en", "zh")) for text in pair] + ["龘 🎉 a </s> <2en> 1,250.50 ....."]
    theirs = AutoTokenizer.from_pretrained("out")
    ids = theirs(texts).input_ids
    assert ids == Translator.load("en-zh").model.tokenizer.encode(texts)
    assert theirs.batch_decode(ids, skip_special_tokens=True) == texts
    assert "non-commercial" in Path("out/README.md").read_text("utf-8")


@needs_corpora
def test_exports_score_as_we_do_on_multi30k(command):
    sources, references = (
        list(read_lines(CORPORA / "multi30k" / f"test_2016_flickr.{code}.gz", code)) for code in ("de", "en")
    )
    rows = [[reference] for reference in references]
    ours = corpus_bleu(Translator.load("de-en", exact=True).translate(sources), rows, "en")
    for kind in KINDS:
        command("export", "--direction", "de-en", "--format", kind, "--output", kind)
        outputs = [
            line
            for at in range(0, 1000, 100)
            for line in translate_as_the_card_says(Path(kind), sources[at : at + 100])
        ]
        assert corpus_bleu(outputs, rows, "en") == pytest.approx(ours, abs=0.3)
