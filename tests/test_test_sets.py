"""Test sets and output files as people hold them: each gives the right score, or a refusal that names the cause."""

import csv
import json
import random
import re
from pathlib import Path

import pandas as pd
import pytest
import sacrebleu
from helpers import toy_pairs
from texts import ENGLISH, GERMAN, moses, write_lines

import mt
from mt import UserError
from mt.data.readers import ReadOptions
from mt.evaluation import scores
from mt.evaluation.testset import assemble_test_set, read_test_set
from mt.languages import Direction

DE_EN = Direction("de", "en")
OUTPUTS = [text.replace("cat", "lion").replace("old", "aged") for text in ENGLISH]
SECOND = [text.replace("old", "aged") for text in ENGLISH]
BLEU = sacrebleu.corpus_bleu(OUTPUTS, [ENGLISH]).score


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(scores, "RESAMPLES", 40)


def sheet(columns, name="sheet.csv", **options):
    pd.DataFrame(columns).to_csv(name, **{"index": False} | options)
    return name


def rows_of(name, header, *columns):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([*header, *zip(*columns, strict=True)])
    return name


def scored(outputs=OUTPUTS, references=ENGLISH, sources=GERMAN, direction="de-en", **options):
    """Lists are saved one a line. Names are files."""
    given = {"hypotheses": outputs, "references": references, "sources": sources}
    files = {name: write_lines(name, value) if isinstance(value, list) else value for name, value in given.items()}
    return mt.score(direction, **files, **options)


@pytest.mark.parametrize(
    ("header", "contents", "references", "outputs"),
    [
        ("source,translation,reference", "gor", "reference", "translation"),
        ("Source,Reference,MT output", "gro", "Reference", "MT output"),
        ("src,tgt,ref", "gor", "ref", "tgt"),
        ("source (de),translation (en),reference (en)", "gor", "reference (en)", "translation (en)"),
        ("German,Human translation,DeepL", "gro", "Human translation", "DeepL"),
        ("de,en,de_en", "gro", "en", "de_en"),
        ("de,en,hypothesis", "gro", "en", "hypothesis"),
        ("原文,译文,参考译文", "gor", "参考译文", "译文"),
        ("source,reference,reference 2", "grs", "reference,reference 2", ""),
        ("source,ref1,ref2,translation", "grso", "ref1,ref2", "translation"),
        ("de,en,reference B", "grs", "en,reference B", ""),
        ("de,en_1,en_2", "grs", "en_1,en_2", ""),
        ("source,target,target 2", "grs", "target,target 2", ""),
        ("source,translation,corrected translation", "gor", "corrected translation", "translation"),
        ("source,MT,post-edit", "gor", "post-edit", "MT"),
        ("input,output,label", "gor", "label", "output"),
        ("source,reference,sys1", "gro", "reference", "sys1"),
        ("source,translation", "gr", "translation", ""),
        ("source,target,reference", "grc", "target", ""),
        ("source,target", "rg", "source", ""),
    ],
)
@pytest.mark.parametrize("name", ["sheet.csv", "sheet.jsonl"])
def test_columns_are_read_as_they_are_meant(header, contents, references, outputs, name):
    texts = {"g": GERMAN, "r": ENGLISH, "o": OUTPUTS, "s": SECOND, "c": [f"Book {n}, p. 3" for n in range(60)]}
    table = pd.DataFrame({column: texts[kind] for column, kind in zip(header.split(","), contents, strict=True)})
    table.to_csv(name, index=False) if name.endswith("csv") else table.to_json(name, orient="records", lines=True)
    test = read_test_set(name, DE_EN, ReadOptions())
    assert (test.sources, test.references) == (GERMAN, [ENGLISH, SECOND][: len(test.references)])
    assert ",".join(test.layout.references) == references
    assert test.outputs == ({outputs: OUTPUTS} if outputs else {})


def test_a_sheets_translation_is_scored_and_the_columns_are_named(command):
    sheet({"source": GERMAN, "translation": OUTPUTS, "reference": ENGLISH, "reference 2": SECOND, "notes": "none"})
    printed, _ = command("evaluate", "--direction", "nds-en", "--data", "sheet.csv")  # no model for that direction
    assert re.search(rf"translation +{sacrebleu.corpus_bleu(OUTPUTS, [ENGLISH, SECOND]).score:.2f}", printed)
    assert "source = source; references = reference, reference 2; output = translation; not used = notes" in printed


def test_the_order_of_languages_does_not_overrule_a_header():
    sheet({"source": ["Good day."], "target": ["Guten Tag."]})
    test = read_test_set("sheet.csv", DE_EN.reverse, ReadOptions(columns=("de", "en")))
    assert test.sources == ["Good day."]


def test_rows_keep_their_numbers_in_the_sheet():
    header = [["My test set"], [], ["de", "en"]]
    rows_of("a.csv", header, ["Eins\nund zwei", "", "Drei"], ["One\nand two", "", "Three"])
    assert list(read_test_set("a.csv", DE_EN, ReadOptions()).row_numbers) == [4, 6]


def sgml(name, kind, *systems):
    def document(system, texts):
        segments = "".join(f'<seg id="{n}">{text}</seg>\n' for n, text in enumerate(texts, 1))
        return f'<doc sysid="s{system}" docid="a" genre="news">\n<p>\n{segments}</p>\n</doc>'

    documents = [document(system, texts) for system, texts in enumerate(systems)]
    return write_lines(name, [f'<{kind}set setid="x" srclang="any">', *documents, f"</{kind}set>"])


def test_wmt_sgml_is_scored_without_its_tags():
    sources, references = sgml("test-deen-src.de.sgm", "src", GERMAN), sgml("test-deen-ref.en.sgm", "ref", ENGLISH)
    assert read_test_set(".", DE_EN, ReadOptions()).sources == GERMAN
    assert read_test_set(references, DE_EN, ReadOptions()).references == [ENGLISH]
    assert scored(sgml("out.sgm", "tst", OUTPUTS), references, sources).bleu[0] == pytest.approx(BLEU)
    two = sgml("two.sgm", "ref", ["R&D &amp; <3"], ["R and D"])
    assert assemble_test_set(DE_EN, ReadOptions(), None, None, [Path(two)]).references == [["R&D & <3"], ["R and D"]]


def test_wmt_xml_has_sources_references_and_systems():
    def side(tag, attributes, texts):
        segments = "".join(f'<seg id="{n}">{text}</seg>' for n, text in enumerate(texts, 1))
        return f"<{tag} {attributes}><p>{segments}</p></{tag}>"

    sources = side("src", 'lang="de"', GERMAN)
    sides = sources + side("ref", 'lang="en" translator="A"', ENGLISH) + side("hyp", 'system="X"', OUTPUTS)
    documents = f'<doc id="a">{sides}</doc><doc id="b" testsuite="t">{sources}</doc>'
    write_lines("wmt.xml", ['<?xml version="1.0"?>', f"<dataset><collection>{documents}</collection></dataset>"])
    test = read_test_set("wmt.xml", DE_EN, ReadOptions())
    assert (test.sources, test.references, test.outputs) == (GERMAN, [ENGLISH], {"hyp X": OUTPUTS})
    assert scored("wmt.xml", "wmt.xml", "wmt.xml").bleu[0] == pytest.approx(BLEU)
    with pytest.raises(UserError, match="holds de and en, not Chinese and English"):
        read_test_set("wmt.xml", Direction("zh", "en"), ReadOptions())


OUTPUT_FILES = {
    "one column": lambda: rows_of("out.csv", [], OUTPUTS),
    "one column named .txt": lambda: rows_of("out.txt", [], OUTPUTS),
    "one column with a header": lambda: rows_of("out.csv", [["translation"]], OUTPUTS),
    "plain lines named .csv": lambda: write_lines("out.csv", OUTPUTS),
    "pandas' header and index": lambda: sheet(OUTPUTS, "out.csv", index=True),
    "pandas' header": lambda: sheet(OUTPUTS, "out.csv"),
    "both columns": lambda: rows_of("out.csv", [["de", "en"]], GERMAN, OUTPUTS),
    "both columns, no header": lambda: rows_of("out.csv", [], GERMAN, OUTPUTS),
    "both columns named .txt": lambda: rows_of("out.txt", [], GERMAN, OUTPUTS),
    "three columns, no header": lambda: rows_of("out.csv", [], GERMAN, ENGLISH, OUTPUTS),
    "title and header": lambda: rows_of("out.csv", [["Run 3"], ["src", "ref", "mt"]], GERMAN, ENGLISH, OUTPUTS),
    "sorted": lambda: rows_of(
        "out.csv", [["source", "output"]], *zip(*sorted(zip(GERMAN, OUTPUTS, strict=True)), strict=True)
    ),
    "the test set with a column added": lambda: sheet({"de": GERMAN, "en": ENGLISH, "Mine": OUTPUTS}, "out.csv"),
    "semicolons": lambda: sheet({"Satz": GERMAN, "Ergebnis": OUTPUTS}, "out.csv", sep=";"),
    "tabs": lambda: write_lines("out", [f"{de}\t{en}" for de, en in zip(GERMAN, OUTPUTS, strict=True)]),
    "json list": lambda: write_lines("out.json", [json.dumps(OUTPUTS, indent=1)]),
    "json lines": lambda: write_lines("out.jsonl", [json.dumps({"id": 1, "prediction": text}) for text in OUTPUTS]),
    "json lines of texts": lambda: write_lines("out.jsonl", list(map(json.dumps, OUTPUTS))),
    "special tokens": lambda: write_lines("out.txt", [f"<pad> {text}</s>" for text in OUTPUTS]),
    "workbook": lambda: pd.DataFrame({"source": GERMAN, "output": OUTPUTS}).to_excel("out.xlsx") or "out.xlsx",
}


@pytest.mark.parametrize("kind", OUTPUT_FILES)
def test_a_table_given_as_outputs_yields_the_outputs(kind):
    test = read_test_set(sheet({"de": GERMAN, "en": ENGLISH}), DE_EN, ReadOptions())
    assert list(test.read_outputs(Path(OUTPUT_FILES[kind]())).values()) == [OUTPUTS]


def test_quotes_of_speech_and_commas_stay_in_plain_outputs():
    outputs = ['"Hello, you."', "Yes, English", '"No."']
    test = read_test_set(sheet({"de": GERMAN[:3], "en": ENGLISH[:3]}), DE_EN, ReadOptions())
    assert test.read_outputs(Path(write_lines("out.txt", outputs))) == {"out.txt": outputs}


def shifted(texts):
    return texts[:20] + texts[21:] + ["The end."]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"outputs": GERMAN}, "outputs in hypotheses are not English but German"),
        ({"outputs": ["你好。"], "references": ["Hello."], "sources": ["Hallo."]}, "outputs .* are not English"),
        ({"sources": ENGLISH}, "sources .* are not German but English"),
        ({"sources": [fr for fr, _ in toy_pairs("fr-en", 60)]}, "are not German but French"),
        ({"references": GERMAN}, "references .* are not English but German"),
        ({"references": ENGLISH[:30] + [""] * 30}, r"60 references .*, 30 are empty \(the first in row 31\)"),
        ({"references": shifted(ENGLISH)}, "references .* shifted by one line from about row 2"),
        ({"outputs": shifted(OUTPUTS)}, "outputs .* shifted by one line from about row 2"),
    ],
)
def test_faults_are_refused_or_without_cleaning_noted(given, message):
    with pytest.raises(UserError, match=message):
        scored(**given)
    assert re.search(message, " ".join(scored(**given, clean=False).attrs["notes"]))


def test_a_table_of_outputs_that_does_not_show_which_is_refused():
    with pytest.raises(UserError, match="does not show which holds the outputs"):
        scored(rows_of("out.csv", [], OUTPUTS, SECOND))


def test_sound_text_gets_no_notes_and_shuffled_outputs_are_noted():
    assert scored().attrs["notes"] == []
    (note,) = scored(random.Random(0).sample(ENGLISH, 60)).attrs["notes"]
    assert "check the order" in note


def test_a_missing_second_reference_does_not_excuse_short_outputs():
    short = [" ".join(text.split()[:3]) for text in ENGLISH]
    both = scored(short, sheet({"reference": ENGLISH, "reference 2": ["A cat."] + [""] * 59}))
    assert both.bleu[0] == pytest.approx(scored(short).bleu[0], abs=0.1)


@pytest.mark.parametrize("side", ["outputs", "references"])
@pytest.mark.parametrize("prepare", [moses, lambda text: moses(text).replace("or", "o@@ r")], ids=["moses", "bpe"])
def test_tokenisation_is_undone(side, prepare):
    table = scored(**{side: list(map(prepare, {"outputs": OUTPUTS, "references": ENGLISH}[side]))})
    assert table.bleu[0] == pytest.approx(BLEU) and f"Undid Moses-style tokenisation in the {side}" in str(table.attrs)


def test_lower_cased_references_are_scored_without_case():
    table = scored(references=[text.lower() for text in ENGLISH])
    assert table.bleu[0] == pytest.approx(sacrebleu.corpus_bleu(OUTPUTS, [ENGLISH], lowercase=True).score)
    assert "case:lc" in table.signature[0] and "references are lower-cased" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    "options",
    [
        {"data": "folder", "table": "folder/test.csv"},
        {"data": "folder", "report": "folder/../folder/train.csv"},
        {"data": "folder", "save": "link.csv"},
        {"data": "pair", "table": "pair.en"},
    ],
)
def test_no_result_is_saved_over_an_input(options):
    Path("folder").mkdir()
    for name in ("folder/test.csv", "folder/train.csv"):
        sheet({"de": GERMAN, "en": ENGLISH}, name)
    Path("link.csv").hardlink_to("folder/test.csv")
    write_lines("pair.de", GERMAN), write_lines("pair.en", ENGLISH)
    with pytest.raises(UserError, match="also an input"):
        mt.score("de-en", hypotheses=write_lines("out", OUTPUTS), **options)


def test_an_earlier_result_beside_the_test_set_may_be_replaced():
    Path("folder").mkdir()
    sheet({"de": GERMAN, "en": ENGLISH}, "folder/test.csv")
    for _ in range(2):
        mt.score("de-en", data="folder", hypotheses=write_lines("out", OUTPUTS), table="folder/worst.csv")
    assert sorted(pd.read_csv("folder/worst.csv").row) == list(range(2, 62))
