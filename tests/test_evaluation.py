import csv
import json
import random
from pathlib import Path

import pandas as pd
import pytest
import sacrebleu
from helpers import CORPORA, ROOT, needs_corpora, run, toy_pairs, write_table
from sacrebleu.significance import PairedTest

from mt import UserError
from mt.evaluation.metric import TranslationScores, evaluate
from mt.evaluation.scores import score, sentence_scores

REFERENCES = [en for _, en in toy_pairs("zh-en", 60)]


def write_lines(name, lines):
    Path(name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    return name


def spoilt(lines, share, seed):
    draw = random.Random(seed)
    return [" ".join("x" if draw.random() < share else word for word in line.split()) for line in lines]


def systems(command, *arguments):
    return json.loads(command("evaluate", *arguments, "--json")[0])["systems"]


@needs_corpora
@pytest.mark.parametrize("direction", ["en-zh", "zh-en", "de-en"])
@pytest.mark.parametrize("references", ["A", "B", "all"])
def test_official_wmt22_scores(command, direction, references):
    folder, target = CORPORA / "wmt22", direction[3:]
    official = pd.read_csv(folder / "official-scores.tsv", sep="\t").query(f"pair == '{direction}'")
    names = sorted(set(official.system))
    found = systems(
        command,
        *("--direction", direction, "--hypotheses", *(folder / f"{direction}.hyp.{name}.{target}" for name in names)),
        *("--references", *(folder / f"{direction}.ref.{name}.{target}" for name in references.replace("all", "AB"))),
    )
    rows = official[official.metric.str.endswith(f"-{references}")]
    assert len(rows) == 4
    for row in rows.itertuples():
        assert found[names.index(row.system)][row.metric[:4]] == pytest.approx(row.score, abs=0.01)


def test_scores_intervals_and_p_values_are_sacrebleus(command):
    outputs = {"a": spoilt(REFERENCES, 0.2, 1), "b": spoilt(REFERENCES, 0.24, 2)}
    streams = [REFERENCES, spoilt(REFERENCES, 0.1, 3)]
    files = [write_lines(name, lines) for name, lines in (outputs | dict(zip("rs", streams, strict=True))).items()]
    *found, same = systems(
        command, "--direction", "zh-en", "--hypotheses", "a", "b", "a", "--references", *files[2:], "--ter"
    )
    metrics = {"BLEU": sacrebleu.BLEU(), "chrF2": sacrebleu.CHRF(), "TER": sacrebleu.TER()}
    _, expected = PairedTest(list(outputs.items()), metrics, streams, test_type="bs")()
    for ours, theirs in zip(("bleu", "chrf", "ter"), metrics, strict=True):
        for system, result in zip(found, expected[theirs], strict=True):
            assert system[ours] == pytest.approx(result.score, abs=1e-9)
            assert system[f"{ours}_interval"] == pytest.approx(result.ci, abs=1e-3)
            assert system.get(f"{ours}_p_value") == pytest.approx(result.p_value, abs=2e-3)
    assert found[0]["signature"].startswith("nrefs:2|case:mixed|eff:no|tok:13a|")
    assert same["bleu_p_value"] == 1 and same["name"] != found[0]["name"]


@pytest.mark.parametrize(("language", "tokenizer"), [("zh", "zh"), ("zh-Hant", "zh"), ("ja", "char"), ("de", "13a")])
def test_tokenizer_follows_the_target_language(language, tokenizer):
    outputs, references = ["我今天去图书馆看书。"], ["我明天去图书馆看书。"]
    scores = score(outputs, [references], language)
    assert f"tok:{tokenizer}|" in scores["signature"]
    assert scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, [references], tokenize=tokenizer).score)


def test_short_sentence_is_scored_with_effective_order():
    assert sentence_scores("Yes.", ["Yes."], "en") == pytest.approx((100, 100))


def test_metric_is_an_evaluate_module_and_refuses_transposed_references():
    metric, outputs = TranslationScores(), spoilt(REFERENCES, 0.2, 1)
    assert isinstance(metric, evaluate.EvaluationModule)
    for half in (slice(30), slice(30, None)):
        metric.add_batch(predictions=outputs[half], references=[[line] for line in REFERENCES[half]])
    assert metric.compute(language="en")["bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, [REFERENCES]).score)
    with pytest.raises(UserError, match="60 outputs but references for 1"):
        metric.compute(predictions=outputs, references=[REFERENCES], language="en")


def test_script_scores_the_newest_run_on_its_own_test_set(project):
    output, console = run("evaluate.py", "--direction", "zh-en", "--json", cwd=project[0])
    result = json.loads(output)
    assert result["sentences"] == 50 and f"Model: {Path('runs/zh-en')}" in console
    assert result["systems"][0]["bleu"] > 99 and result["systems"][0]["seen_in_training"] == 0


def test_script_does_not_hide_the_library_in_the_projects_root(tmp_path):
    lines = tmp_path / write_lines("lines", REFERENCES)
    output, _ = run("mt", "evaluate", "--direction", "de-en", "--hypotheses", lines, "--references", lines, cwd=ROOT)
    assert "100.00" in output and "unknown" in output


def test_seen_sentences_lengths_and_sweep(command, toy_run):
    pairs = toy_pairs("zh-en", 2000)
    planted = [
        ("紅貓咬紅貓！", "Other words."),
        (pairs[0][0].replace("。", " !"), "x"),
        ("别的话。", pairs[1][1].lower()),
    ]
    assert ("红猫咬红猫。", "The red cat bites the red cat.") not in pairs[1000:1020]
    seen = 2 + (("红猫咬红猫。", "The red cat bites the red cat.") in pairs[:1000])
    data = write_table(Path("test.tsv"), "zh-en", [*pairs[1000:1020], *planted, ("红猫咬大狗" * 3, "Long.")])
    options = ["--direction", "zh-en", "--data", data, "--sweep", 1, 4]
    (system,) = systems(command, *options)
    assert system["seen_in_training"] == seen and list(system["bleu_by_length"]) == ["1–10", "11–20"]
    assert [row["beam_size"] for row in system["sweep"]] == [1, 4] and system["sweep"][1]["bleu"] == system["bleu"]
    assert f"saw {seen} of the 24 test sentences in training" in command("evaluate", *options)[0]


@pytest.mark.parametrize("padded", ["out", "ref"])
def test_blank_lines_left_at_the_end_change_nothing(command, padded):
    for name in ("out", "ref"):
        write_lines(name, REFERENCES + ["", " "] * (name == padded))
    result = json.loads(
        command("evaluate", "--direction", "de-en", "--hypotheses", "out", "--references", "ref", "--json")[0]
    )
    assert (result["sentences"], round(result["systems"][0]["bleu"])) == (60, 100)


def test_table_is_worst_first_and_text_stays_text(command):
    references = ["=1+1", "好 <script>alert(1)</script>", "A good line of text.", ""]
    outputs = ["=1+2", "@SUM(A1);=2", "A good line of text.", "-x"]
    files = ["--hypotheses", write_lines("out", outputs), "--references", write_lines("ref", references)]
    printed, _ = command("evaluate", "--direction", "de-en", *files, "--table", "t.csv", "--report", "r.html")
    assert Path("t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert [row["output"] for row in rows] == ["'-x", "'@SUM(A1);=2", "'=1+2", "A good line of text."]
    mean = sum(sacrebleu.sentence_bleu(o, [r]).score for o, r in zip(outputs, references, strict=True)) / 4
    assert f"mean sentence BLEU {mean:.2f}" in printed
    page = Path("r.html").read_text("utf-8")
    assert "好 &lt;script&gt;" in page and "<script>alert" not in page and "http" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--hypotheses short --references ref", "ref has 60 lines but short has 59"),
        ("--hypotheses ref --references ref short", "short has 59"),
        ("--hypotheses empty --references empty", "has no references"),
        ("--hypotheses ref --data blank.tsv", "has no references"),
        ("--hypotheses ref --references ref --table ref", "also an input"),
        ("--hypotheses nowhere --references ref", "nowhere"),
        ("--references ref", "needs source sentences"),
        ("--model nowhere --data ref", "no model folder"),
        ("--hypotheses ref --references ref --direction en-zh", "are not Chinese"),
        ("--hypotheses ref --references ref --table a --report a", "the same file"),
        ("--data late.tsv", "line 1: looks like a pair"),
        ("--data broken.jsonl", "line 2"),
        ("--model runs/zh-en --direction en-zh", "translates zh-en, not en-zh"),
    ],
)
def test_mistakes(command, toy_run, options, message):
    files = {
        "ref": REFERENCES,
        "short": REFERENCES[1:],
        "empty": [],
        "late.tsv": ["好\tGood", "Chinese\tEnglish", "不\tNo"],
        "blank.tsv": ["zh\ten", "好\t"],
    }
    for name, lines in (
        files | {"broken.jsonl": ['{"zh": "好", "en": "Good"}', "{", '{"zh": "不", "en": "No"}']}
    ).items():
        write_lines(name, lines)
    assert message in command("evaluate", "--direction", "zh-en", *options.split(), fails=True)
