import csv
import json
import random
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
import sacrebleu
from helpers import CORPORA, ROOT, needs_corpora, run, toy_pairs, write_table
from sacrebleu.significance import PairedTest
from texts import write_lines

import mt
from mt import UserError
from mt.evaluation import scores
from mt.evaluation.comparison import Comparison
from mt.evaluation.metric import TranslationScores, evaluate
from mt.evaluation.ranking import verdicts
from mt.evaluation.runs import RunFacts, differing_settings, read_run
from mt.evaluation.scores import score, sentence_scores, tokenizer_for, tokenizer_note
from mt.evaluation.testset import TestSet as Sentences
from mt.languages import Direction
from mt.training.run import code_hash

REFERENCES = [en for _, en in toy_pairs("zh-en", 60)]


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
    found = score(outputs, [references], language)
    assert f"tok:{tokenizer}|" in found["signature"]
    assert found["bleu"] == pytest.approx(sacrebleu.corpus_bleu(outputs, [references], tokenize=tokenizer).score)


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
        ("--hypotheses ref --references ref --save a.docx", "end its name in one of .csv"),
        ("--model runs/zh-en --table runs/zh-en/metrics.csv", "also an input"),
        ("--report runs/zh-en/test.jsonl", "also an input"),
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


@pytest.mark.parametrize("has_mecab", [False, True])
def test_korean_gets_sacrebleus_tokenizer_or_a_note(monkeypatch, has_mecab):
    monkeypatch.setattr(scores, "find_spec", lambda name: has_mecab)
    assert (tokenizer_for("ko"), bool(tokenizer_note("ko"))) == (("ko-mecab", False) if has_mecab else ("13a", True))


def test_progress_moves_on_a_small_test_set(toy_run):
    reports = []
    test = Sentences.of_pairs("toy", Direction("zh", "en"), toy_pairs("zh-en", 70))
    Comparison(test, on_progress=lambda *report: reports.append(report)).add_model("toy", toy_run, 1)
    assert [done for what, done, _ in reports if what.startswith("Translating")] == [0, 32, 64]


def compared(shares, seeds=None, count=60):
    """Systems a, b, c… with that share of their words spoilt. `seeds` has each one's dropout and seed."""
    comparison = Comparison(Sentences("test", Direction("de", "en"), [], [REFERENCES[:count]]).checked())
    for number, share in enumerate(shares):
        system = comparison.add_outputs("abcd"[number], spoilt(REFERENCES[:count], share, number))
        if seeds:
            dropout, seed = seeds[number]
            system.run = RunFacts({"dropout": dropout}, seed)
            system.facts |= {"seed": seed, "parameters": 1, "exact": False, "raw": False, "length_penalty": 1}
    return comparison


@pytest.mark.parametrize(
    ("shares", "seeds", "expected"),
    [
        ([0.5, 0.1], None, ["b is better than a (+"]),
        ([0.1, 0.5], None, ["a is better than b (+"]),
        ([0.2, 0.2], None, ["There is no clear difference between"]),
        ([0.7, 0.4, 0.1], None, ["b is better than a", "c is better than a", "c is better than b"]),
        ([0.5, 0.1], [(0, 1), (0, 2)], []),
        ([0.5, 0.1], [(0, 1), (0, 1)], ["b is better than a"]),
        ([0.5, 0.1, 0.6, 0.2], [(0, 1), (1, 1), (0, 2), (1, 2)], ["The mean of b, d is better than the mean of a, c"]),
        (
            [0.3, 0.0, 0.4],
            [(0, 1), (1, 1), (1, 2)],
            ["There is no clear difference between the mean of b, c and a: the"],
        ),
    ],
)
def test_a_comparison_says_which_is_better(monkeypatch, shares, seeds, expected):
    monkeypatch.setattr(scores, "RESAMPLES", 100)
    for sentence, beginning in zip(verdicts(compared(shares, seeds)), expected, strict=True):
        assert sentence.startswith(beginning)


def test_a_handful_of_rows_gets_no_p_value():
    comparison = compared([0.5, 0.0], count=8)
    assert "bleu_p_value" not in comparison.systems[1].facts and "too few" in verdicts(comparison)[0]


def test_runs_of_different_code_are_not_seeds_of_one_recipe(toy_run):
    record = json.loads((shutil.copytree(toy_run, Path("b")) / "run.json").read_text())
    assert record["code"] == code_hash()
    record["recipe"]["seed"], record["code"] = 2, "edited"
    Path("b/run.json").write_text(json.dumps(record))
    assert differing_settings([read_run(folder, "zh-en") for folder in (toy_run, Path("b"))]) == ["code"]


def test_runs_are_compared_by_their_settings(command, toy_run, monkeypatch):
    monkeypatch.setattr(scores, "RESAMPLES", 100)
    for name, changes in {"b": {"seed": 2}, "c_$1&": {"dropout": 0.45}}.items():
        record = json.loads((shutil.copytree(toy_run, Path(name)) / "run.json").read_text())
        record["recipe"] |= changes
        Path(name, "run.json").write_text(json.dumps(record))
    results = ["--report", "r.html", "--save", "s.csv", "s.tex", "s.svg"]
    printed, _ = command("evaluate", "--direction", "zh-en", "--model", toy_run, "b", "c_$1&", *results)
    assert "differ only in seed" in printed and "not the seed" in printed and "no clear difference" in printed

    table = pd.read_csv("s.csv")
    assert list(table.system) == [f"{toy_run}, b", "c_$1&"] and list(table.seeds) == [2, 1]
    assert (table.dropout[1], table.bleu_std[0]) == (0.45, 0) and "learning_rate" not in table
    assert table.parameters[0] == mt.Translator.load("zh-en", toy_run).parameter_count
    assert table.training_minutes[0] == pytest.approx(pd.read_csv(toy_run / "metrics.csv").minutes.iloc[-1])
    assert r"c\_\$1\& & 0.45 &" in Path("s.tex").read_text()
    assert {"c_$1&", "Validation loss"} <= set(ElementTree.parse("s.svg").getroot().itertext())
    assert "Validation loss</text>" in Path("r.html").read_text("utf-8")


def test_score_gives_a_table_of_the_translators_own_output(toy_run):
    pairs = [(f"{zh}{zh}", f"{en} {en}") for zh, en in toy_pairs("zh-en", 6)]
    options = {"exact": True, "raw": True, "length_penalty": 0.5}
    bare, usual = mt.Translator.load("zh-en", toy_run, **options), mt.Translator.load("zh-en", toy_run)
    table = mt.score("zh-en", [toy_run, usual], write_table(Path("test.tsv"), "zh-en", pairs), **options)
    for bleu, translator in zip(table.bleu, (bare, usual), strict=True):
        outputs = translator.translate([zh for zh, _ in pairs])
        assert bleu == pytest.approx(sacrebleu.corpus_bleu(outputs, [[en for _, en in pairs]]).score)
    assert table.bleu[0] < table.bleu[1]  # the bare model never saw two sentences on a line
    assert options.items() <= table.attrs["systems"][0].items()
    with pytest.raises(UserError, match="no option beams"):
        mt.score("zh-en", toy_run, beams=2)


def test_translate_does_not_write_over_its_model(command, toy_run):
    options = ["--direction", "zh-en", "--input", write_lines("in", ["红猫。"])]
    assert "also an input" in command("translate", *options, "--output", toy_run / "tokenizer.model", fails=True)
