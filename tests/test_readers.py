"""The reader layer, on files as people hold them."""

import csv
import gzip
import io
import json
import pickle
import zipfile
from pathlib import Path

import pytest

from mt.data.readers import OptionError, ReadOptions, find_parts, preview, read_lines, read_pairs, read_records
from mt.errors import UserError
from mt.languages import Direction

CORPORA = Path(__file__).parents[2] / "shared" / "corpora"
ZH = [("今天天气很好。", "The weather is fine today."), ("我在学 Python 编程。", "I am learning Python.")]
DE = [("Schöne Grüße, Jürgen!", "Kind regards, Jürgen!"), ("Die Straße ist naß.", "The street is wet.")]
CREDIT = "CC-BY 2.0 (France) Attribution: tatoeba.org #1 (a) & #2 (b)"


def rows(template, pairs=ZH):
    return "".join(template.format(*pair, number=number) for number, pair in enumerate(pairs, 1))


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    from openpyxl import Workbook

    book, buffer = Workbook(write_only=True), io.BytesIO()
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def parquet(records):
    import pyarrow.parquet

    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), buffer)
    return buffer.getvalue()


@pytest.fixture
def write(tmp_path):
    def write(name, content=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def pairs_at(path, direction="zh-en", broken=None, **options):
    direction = Direction.parse(direction)
    (part,) = find_parts(path, direction)["all"]
    return list(read_pairs(part, direction, ReadOptions(**options), None if broken is None else broken.append))


@pytest.fixture
def read(write):
    """Reads content from a file whose name says nothing about its format."""
    return lambda content, *arguments, **options: pairs_at(write("data.bin", content), *arguments, **options)


TSV = "en\tzh\n" + rows("{1}\t{0}\n")
JSON_LINES = rows('{{"english": "{1}", "chinese": "{0}"}}\n')
RECORDS = [{"zh": chinese, "en": english} for chinese, english in ZH]
TMX_UNIT = '<tu><tuv xml:lang="EN-us"><seg>{1}</seg></tuv><tuv xml:lang="zh-CN"><seg>{0}</seg></tuv></tu>'
TMX = f'<?xml version="1.0"?>\n<tmx version="1.4"><header/><body>{rows(TMX_UNIT)}</body></tmx>'
CHINESE_FILES = {
    "tsv": TSV,
    "no last line end": TSV.rstrip(),
    "crlf": TSV.replace("\n", "\r\n"),
    "cr": TSV.replace("\n", "\r"),
    "bom": TSV.encode("utf-8-sig"),
    "utf-16": TSV.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + TSV).encode("utf-16-be"),
    "gb18030": TSV.encode("gb18030"),
    "gzip": gzip.compress(TSV.encode()),
    "no header": rows("{1}\t{0}\n"),
    "no header, ids": rows("row_{number}\t{0}\t{1}\t0.5\n"),
    "titles and gaps": "My corpus\t\n\n\t\n English \tCHINESE (Simplified)\n" + rows("{1}\t{0}\n\t\n"),
    "repeated header": "en\tzh\n" + rows("{1}\t{0}\nen\tzh\n"),
    "chinese header": "序号,中文,英文\n" + rows("{number},{0},{1}\n"),
    "simplified preferred": "zh-TW\tzh-CN\ten_id\ten\n" + rows("繁體\t{0}\t{number}\t{1}\n"),
    "semicolons": "sep=;\nid;text_en;text_zh;note\n" + rows("{number};{1};{0};a, b, c\n"),
    "all quoted": '"en"\t"zh"\n' + rows('"{1}"\t"{0}"\n'),
    "manythings": rows("{1}\t{0}\t" + CREDIT + "\n"),
    "json lines": "\n" + JSON_LINES + " \n",
    "roles": rows('{{"src": "{0}", "tgt": "{1}"}}\n'),
    "roles reversed": rows('{{"source": "{1}", "target": "{0}"}}\n'),
    "unknown keys": rows('{{"id": {number}, "a": "{1}", "b": "{0}"}}\n'),
    "hugging face": "\n".join(json.dumps({"id": "7", "translation": record}) for record in RECORDS),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "wrapped array": json.dumps({"version": 1, "data": RECORDS}, indent=2),
    "array of arrays": json.dumps(ZH),
    "tmx": TMX,
    "tmx in utf-16": TMX.replace("?>", ' encoding="UTF-16"?>').encode("utf-16"),
    "zip": zipped({"corpus/data.tsv": TSV, "__MACOSX/corpus/._data.tsv": b"\0\5", "_about.txt": "About"}),
    "opus": zipped(
        {"X.cmn-en.cmn": rows("{0}\n"), "X.cmn-en.en": rows("{1}\n"), "X.cmn-en.xml": "<a/>", "X.cmn-en.ids": "1\t1"}
        | {"README": "Read me", "LICENSE": "Terms"}
    ),
}


@pytest.mark.parametrize("name", CHINESE_FILES)
def test_formats_are_read_in_both_directions(read, name):
    assert read(CHINESE_FILES[name]) == ZH
    assert read(CHINESE_FILES[name], "en-zh") == [pair[::-1] for pair in ZH]


def test_parquet(read):
    assert read(parquet(RECORDS)) == ZH
    assert read(parquet([{"id": 1, "translation": record} for record in RECORDS])) == ZH
    with pytest.raises(UserError, match="damaged Parquet"):
        read(parquet(RECORDS)[:-20])


def test_workbook(read):
    table = [
        ["Glossary"],
        [],
        ["No.", "Chinese", "English"],
        [1, *ZH[0], "a note"],
        [],
        [2, 2024, 0.1 + 0.2],
        [3, "空"],
    ]
    assert read(workbook(cover=[["Made by me"]], pairs=table)) == [ZH[0], ("2024", "0.3"), ("空", "")]
    with pytest.raises(UserError, match=r"several sheets \(train, test\)"):
        read(workbook(train=table, test=table))
    with pytest.raises(UserError, match="damaged workbook"):
        read(zipped({"xl/workbook.xml": "<"}))


def test_tmx_keeps_words_and_drops_formatting_codes(read):
    marked = 'Press <bpt i="1">&lt;b></bpt>Start<ept i="1">&lt;/b></ept> &amp; <hi>wait</hi>.'
    assert read(TMX.replace(ZH[0][1], marked))[0] == (ZH[0][0], "Press Start & wait.")


def test_json_array_larger_than_its_buffer(read):
    assert read(json.dumps(RECORDS * 5000, ensure_ascii=False)) == ZH * 5000


def test_json_values_that_are_not_strings(read):
    broken = []
    odd = ["null", "1.50", "NaN", '["a"]', '"\\ud83d"']
    content = JSON_LINES + "".join(f'{{"chinese": "一", "english": {value}}}\n' for value in odd) + '{"english": "a"}'
    assert read(content, broken=broken) == [*ZH, ("一", ""), ("一", "1.50"), ("一", "")]
    assert [problem.split(":")[0] for problem in broken] == [f"data.bin line {number}" for number in (6, 7, 8)]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (rows("{1}\t{0}\n", DE), ("en", "de")),
        (rows("{number}\t{0}\t{1}\n", DE), ("de", "en")),
        (rows("{1}\tnews\t{0}\n", DE), ("3", "1")),
        ("en\tde\n" + rows("{1}\t{0}\n", DE), ("2", "1")),
        ("en\tde\n" + rows("{1}\t{0}\n", DE), ("de", "en")),
        ("Left\tRight\n" + rows("{1}\t{0}\n", DE), ("right", "Left")),
        (rows('{{"a": "{1}", "b": "{0}"}}\n', DE), ("b", "a")),
        ("src\ttgt\n" + rows("{1}\t{0}\n", DE), ("tgt", "src")),
        ("src\ttgt\n" + rows("{0}\t{1}\n", DE), None),
        ("source\tinput\toutput\n" + rows("news\t{0}\t{1}\n", DE), None),
        (rows("{1}\t{0}\t" + CREDIT + "\n", DE), None),
        (("Deutsch;Englisch\r\n" + rows("{0};{1}\r\n", DE)).encode("cp1252"), None),
    ],
)
def test_languages_that_share_a_script(read, content, columns):
    assert read(content, "de-en", columns=columns) == DE


def test_other_languages(read):
    assert read("Good morning.\tおはよう。\n".encode("cp932"), "ja-en") == [("おはよう。", "Good morning.")]
    assert read("我是学生。\t私は学生です。\n", "ja-zh") == [("私は学生です。", "我是学生。")]
    assert read("en,sw\nThank you.,Asante.\n", "sw-en") == [("Asante.", "Thank you.")]


@pytest.mark.parametrize(
    ("content", "direction", "message"),
    [
        (rows("{0}\t{1}\n", DE), "de-en", "--columns de en or --columns en de"),
        (rows('{{"a": "{0}", "b": "{1}"}}\n', DE), "de-en", "--columns .* a, b"),
        (rows("{1}\t{0}\t" + CREDIT + "\n"), "de-en", "does not show which column is German"),
        (TSV, "de-en", "has columns en, zh, not German and English"),
        (JSON_LINES, "ja-en", "not Japanese and English"),
        (TMX, "de-en", "has EN-us, zh-CN, but the direction is de-en"),
        (TMX[:-20], "zh-en", "not valid XML"),
        (rows("{1}\n"), "zh-en", "one column"),
        ("", "zh-en", "no sentence pairs"),
        ("en\tzh\n", "zh-en", "no sentence pairs"),
        ("[]", "zh-en", "no sentence pairs"),
        (json.dumps(RECORDS)[:-1], "zh-en", "line 1: not valid JSON"),
        (json.dumps(RECORDS, indent=1).replace('Python."', "Python.\"'"), "zh-en", "line 8: not valid JSON"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "zh-en", "several lists"),
        ("<!DOCTYPE html><html></html>", "zh-en", "web page"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "zh-en", "save it as xlsx"),
        (bytes(range(256)), "zh-en", "--encoding"),
        (CHINESE_FILES["gzip"][:-12], "zh-en", "cut short"),
        (CHINESE_FILES["zip"][:-30], "zh-en", "cut short"),
        (zipped({"a_train.json": JSON_LINES, "a_valid.json": JSON_LINES}), "zh-en", "train and valid files: unpack"),
        (zipped({"README": "Nothing"}), "zh-en", "no zh-en data"),
        (("de\ten\n" + rows("{0}\t{1}\n", DE)).encode() + b"Caf\xe9\tBar\n", "de-en", "--encoding"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and value.isascii() else "",
)
def test_refusals_are_one_line_with_the_cause(read, content, direction, message):
    with pytest.raises(UserError, match=message) as caught:
        read(content, direction)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("columns", [("1", "9"), ("0", "1"), ("1", "1"), ("fr", "en")])
def test_impossible_columns_are_refused(read, columns):
    with pytest.raises(UserError, match="--columns"):
        read(TSV, columns=columns)


def test_quotes_in_a_raw_tsv_are_text(read):
    pairs = [('"你好', '"Hello'), ('再见"', 'Bye"'), ('"好。"', '"Fine."'), ('"空""串"', '"Empty""string"')]
    assert read("zh\ten\n" + rows("{0}\t{1}\n", pairs)) == pairs
    assert read("zh\ten\n" + rows("{0}\t{1}\n", pairs[2:3] + ZH)) == pairs[2:3] + ZH


@pytest.mark.parametrize("delimiter", "\t,;")
def test_quotes_added_by_a_spreadsheet_are_removed(read, delimiter):
    pairs, text = [*DE, ('Er sagte "ja".', '"Yes," he said; "yes."')], io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("de", "en"), *pairs])
    assert read(text.getvalue().encode("utf-16"), "de-en") == pairs


def test_excel_unicode_text_quotes_commas(read):
    content = 'de\ten\r\n"Ja, gut."\tFine.\r\nNein.\tNo.\r\n'.encode("utf-16")
    assert read(content, "de-en") == [("Ja, gut.", "Fine."), ("Nein.", "No.")]


def test_csv_cells_may_hold_line_breaks(read):
    assert read('zh,en\n"一\n二","One,\ntwo"\n三,Three\n') == [("一\n二", "One,\ntwo"), ("三", "Three")]


def test_an_unclosed_csv_quote_swallows_nothing_silently(read):
    broken = []
    assert read('zh,en\n一,"One\n' + rows('{0},"{1}"\n'), broken=broken) == ZH
    assert read('zh,en\n一,"One\n二,Two\n三,Three"\n' + rows("{0},{1}\n"), broken=broken) == ZH
    assert broken == [
        "data.bin line 2: a quote is unclosed or misplaced",
        "data.bin line 2: a quote joins 3 lines that each look like a row",
    ]


@pytest.mark.parametrize("mark", "\u2028\u2029\x85\x0c\x0b\x1e\r")
def test_only_line_ends_split_rows(read, write, mark):
    pairs = [(f"上{mark}下", f"Up{mark}down"), *ZH]
    assert read("zh\ten\n" + rows("{0}\t{1}\n", pairs)) == pairs
    assert read(rows('{{"zh": "{0}", "en": "{1}"}}\n', pairs)) == pairs
    write("a.zh", rows("{0}\n", pairs))
    assert pairs_at(write("a.en", rows("{1}\n", pairs))) == pairs


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('{"english": "cut\n' + JSON_LINES, "line 1: not valid JSON"),
        (JSON_LINES + '{"english": "a", "chinese": "一"}.\n', "line 3: not valid JSON"),
        (TSV + "alone\n", "line 4: expected 2 columns, found 1"),
        (TSV + "a\ttab\t一\n", "line 4: expected 2 columns, found 3"),
        (rows("{1}\t{0}\n") + "a\t一\ttab\n", "line 3: expected 2 columns, found 3"),
    ],
)
def test_a_broken_record_is_reported_in_training_and_refused_in_tests(read, content, problem):
    broken = []
    assert read(content, broken=broken) == ZH
    assert broken == [f"data.bin {problem}"]
    with pytest.raises(UserError, match=problem):
        read(content)


@pytest.mark.parametrize(("count", "reported"), [(3, 3), (50_000, 1000)])
def test_a_mostly_broken_file_is_refused_early(read, count, reported):
    broken = []
    with pytest.raises(UserError, match=r"mostly broken.*line 3"):
        read(JSON_LINES + "{oops\n" * count, broken=broken)
    assert len(broken) == reported


def test_records_with_an_empty_side_are_kept(read):
    assert read(TSV + "\t空\nEmpty\t\n") == [*ZH, ("空", ""), ("", "Empty")]


def test_undecodable_bytes_beyond_the_sample(read, write):
    content, broken = b"de\ten\n" + b"Guten Tag.\tGood day.\n" * 20_000 + "Grüße\tRegards\n".encode("cp1252"), []
    assert len(read(content, "de-en", broken)) == 20_000
    assert "line 20002" in broken[0] and "--encoding" in broken[0]
    assert read(content, "de-en", encoding="cp1252")[-1] == ("Grüße", "Regards")
    with pytest.raises(UserError, match="line 20002"):
        list(read_lines(write("lines", content), "de"))
    with pytest.raises(UserError, match="not an encoding"):
        read(content, encoding="ansii")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
@pytest.mark.parametrize("padding", ["", "a", "aa"])
def test_the_sample_may_end_inside_a_character(write, encoding, padding):
    lines = [padding, *[ZH[0][0] * 20] * 1000]
    assert list(read_lines(write("a", "\n".join(lines).encode(encoding)), "zh")) == lines


@pytest.mark.parametrize("line", ["ü", "Ã¤ â€™ ¿¿¿ §§§ ©®", "好", "\x1b[1m±±±\x1b[0m", "# coding: cp1252 é"])
def test_valid_utf8_is_never_misread(write, line):
    for language in ("de", "zh", "ja", "ru"):
        assert list(read_lines(write("a", line), language)) == [line]


def test_read_lines(write):
    assert list(read_lines(write("empty"), "en")) == []
    assert list(read_lines(write("a.gz", gzip.compress(b"\xef\xbb\xbfa \r\n\r\nb")), "en")) == ["a ", "", "b"]
    with pytest.raises(UserError, match="Cannot read"):
        list(read_lines(write("empty").with_name("missing"), "en"))


@pytest.mark.parametrize(
    "names",
    [("a.zh", "a.en"), ("a.cmn.gz", "a.eng.gz"), ("a.zh_CN", "a.en"), ("a_zh.txt", "a_en.txt"), ("a.src", "a.tgt")],
)
def test_pairs_of_plain_files(write, tmp_path, names):
    paths = [write(name, rows(f"{{{side}}}\n\n")) for side, name in enumerate(names)]
    write("a.fr", "Bonjour.\n")
    for path in (*paths, tmp_path / "a", tmp_path):
        assert pairs_at(path) == [ZH[0], ("", ""), ZH[1], ("", "")]


def test_both_plain_files_may_be_gb18030(write):
    pairs = [("他说：“我不知道。”", "He said, “I don’t know.”")] * 3
    write("a.zh", rows("{0}\n", pairs).encode("gb18030"))
    assert pairs_at(write("a.en", rows("{1}\n", pairs).encode("gb18030"))) == pairs


def test_unequal_plain_files_are_refused_before_the_first_pair(write):
    part = write("a.zh", "一\n二\n三\n"), write("a.en", "One\nTwo\n")
    with pytest.raises(UserError, match=r"a\.zh has 3 lines but a\.en has 2"):
        next(read_pairs(part, Direction("zh", "en")))


def names_in(folder):
    splits = find_parts(folder, Direction("de", "en"))
    return {split: [" ".join(file.name for file in part) for part in parts] for split, parts in splits.items()}


def test_a_folder_is_sorted_into_splits(write, tmp_path):
    data = "train/b.tsv train/a.json train/a.json.gz dev.de dev.en dev.fr newstest2014.csv x_test.json all.tsv"
    for name in f"{data} README.txt LICENSE .hidden.tsv ~$test.xlsx train.fr-en.tsv test.py test.cs test.en".split():
        write(name)
    expected = {"train": ["a.json", "b.tsv"], "valid": ["dev.de dev.en"], "test": ["newstest2014.csv", "x_test.json"]}
    assert names_in(tmp_path) == expected
    assert names_in(tmp_path / "train") == {"all": ["a.json", "b.tsv"]}


def test_unnamed_files_are_for_training_where_no_others_are(write, tmp_path):
    write("latest.tsv"), write("deu.txt"), write("fra.txt"), write("test.tsv")
    assert names_in(tmp_path) == {"train": ["deu.txt", "latest.tsv"], "test": ["test.tsv"]}


def test_nothing_found(write, tmp_path):
    with pytest.raises(UserError, match="holds no de-en data"):
        names_in(tmp_path)
    write("train.de")
    with pytest.raises(UserError, match=r"Cannot find .*train\.de and train\.en"):
        names_in(tmp_path / "train")
    with pytest.raises(UserError, match="no partner"):
        names_in(tmp_path)


@pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the shared corpora")
@pytest.mark.parametrize(
    ("name", "direction", "count", "problems"),
    [
        ("formats/manythings-cmn.txt", "zh-en", 400, 0),
        ("formats/tico19.en-zh.tmx", "zh-en", 3071, 0),
        ("formats/translation2019zh_valid.json", "zh-en", 500, 0),
        ("formats/translation2019zh_damaged.json", "zh-en", 670, 1),
        ("multi30k/val", "de-en", 1014, 0),
    ],
)
def test_real_samples(name, direction, count, problems):
    broken = []
    assert (len(pairs_at(CORPORA / name, direction, broken)), len(broken)) == (count, problems)


@pytest.mark.skipif(not CORPORA.is_dir(), reason="needs the shared corpora")
@pytest.mark.parametrize("name", ["valid.tsv", "test-tatoeba.tsv", "test-ntrex.tsv"])
@pytest.mark.parametrize("language", ["zh", "de"])
def test_real_tables_are_read_to_the_letter(language, name):
    path = CORPORA / f"{language}-en" / name
    lines = path.read_bytes().decode().removesuffix("\n").split("\n")[1:]
    assert pairs_at(path, f"en-{language}") == [tuple(line.split("\t")) for line in lines]


def test_big5_is_told_from_gb18030(write):
    for line, encoding in (("我有三個蘋果。", "big5"), ("我有三个苹果。", "gb18030"), ("我有三個蘋果。", "gb18030")):
        assert list(read_lines(write("a", line.encode(encoding)), "zh")) == [line]


@pytest.mark.parametrize("content", [workbook(a=[("de", "en"), *DE, ("Nein.", "#N/A")]), None], ids=["xlsx", "csv"])
def test_a_spreadsheets_error_is_no_translation(read, content):
    content, broken = content or "de;en\n" + rows("{0};{1}\n", DE) + "Nein.;#NV\n", []
    assert read(content, "de-en", broken) == DE and "4: #N" in broken[0]
    with pytest.raises(UserError, match="a spreadsheet's error"):
        read(content, "de-en")


def test_no_sheet_is_left_out_in_silence(read, write):
    with pytest.raises(UserError, match=r"several sheets \(first, second\)"):
        read(workbook(first=[("de", "en"), *DE], second=DE), "de-en")
    path = write("a.xlsx", workbook(cover=[("Author", "Me")], pairs=[("de", "en", "note"), *DE], empty=[]))
    assert next(read_records((path,), Direction("de", "en"), ReadOptions())).layout.unused == ("note", "sheet cover")


@pytest.mark.parametrize("broken", [None, []])
def test_one_file_of_a_pair_asks_for_the_other(write, broken):
    path = write("train.de", '"Ja", sagte er, "gern."\nGut, danke.\nNein, leider, nicht.\nEs regnet.\n')
    with pytest.raises(UserError, match=r"one column.*train\.de and train\.en"):
        pairs_at(path, "de-en", broken)


PO = """msgid ""
msgstr "Language: de_DE\\n"

#: main.c:1
msgid "Open the "
"\\"file\\""
msgstr "Die „Datei“ öffnen"

#, fuzzy
msgid "Guess"
msgstr "Geraten"

msgid "Not yet"
msgstr ""

msgid "One cat"
msgid_plural "%d cats"
msgstr[0] "Eine Katze"
msgstr[1] "%d Katzen"

#~ msgid "Old"
#~ msgstr "Alt"
"""
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body><group>
<trans-unit><source>Open the <bpt>&lt;b></bpt>"file"<x/></source><target>Die <g>„Datei“</g> öffnen</target>
<alt-trans><target>Anders</target></alt-trans></trans-unit></group>
<trans-unit><source>Not yet</source></trans-unit>
<trans-unit><source>Draft</source><target state="needs-translation">Draft</target></trans-unit>
<trans-unit translate="no"><source>Name</source><target>Name</target></trans-unit>
<trans-unit><source>One cat</source><target>Eine Katze</target></trans-unit>
<trans-unit><source>%d cats</source><target>%d Katzen</target></trans-unit></body></file></xliff>"""
XLIFF_2 = """<?xml version="1.0"?><xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"><file>
<unit><segment><source>Open the <pc>"file"</pc></source><target>Die „Datei“<ph/> öffnen</target></segment>
<ignorable><source> </source></ignorable><segment><source>One cat</source><target>Eine Katze</target></segment></unit>
<unit><segment><source>%d cats</source><target>%d Katzen</target></segment></unit></file></xliff>"""
MESSAGES = [('Open the "file"', "Die „Datei“ öffnen"), ("One cat", "Eine Katze"), ("%d cats", "%d Katzen")]


@pytest.mark.parametrize("content", [PO, PO.replace("\n", "\r\n"), XLIFF_1, XLIFF_2], ids=["po", "crlf", "1.2", "2"])
def test_localisation_files_give_their_finished_translations(read, content):
    assert read(content, "en-de") == MESSAGES
    assert read(content, "de-en") == [pair[::-1] for pair in MESSAGES]
    with pytest.raises(UserError, match="not English and Chinese"):
        read(content, "en-zh")


def test_po_files_in_a_folder_and_a_broken_one(read, write, tmp_path):
    write("locale/de/LC_MESSAGES/app.po", PO), write("locale/fr/LC_MESSAGES/app.po", PO), write("locale/fr.xlf")
    assert pairs_at(tmp_path / "locale", "en-de") == MESSAGES
    assert read(PO.replace("Language: de_DE", ""), "de-en")[1] == ("Eine Katze", "One cat")
    with pytest.raises(UserError, match=r"not a valid \.po file .*line 24"):
        read(PO + "\nnonsense\n", "en-de")


@pytest.mark.parametrize(
    ("content", "names", "has_layout"),
    [
        ("A title\nde\ten\n" + rows("{0}\t{1}\n", DE), ["de", "en"], True),
        (rows("{0}\t{1}\n", DE), ["1", "2"], False),
        (rows('{{"de": "{0}", "en": "{1}"}}\n', DE), ["de", "en"], True),
        (workbook(a=DE), ["1", "2"], False),
    ],
    ids=["title", "no header", "json", "workbook"],
)
def test_preview_shows_what_there_is_to_choose_from(write, content, names, has_layout):
    path = write("a", content)
    found = preview(path, Direction("de", "en"))
    assert (found.names, found.rows, bool(found.layout)) == (names, [list(pair) for pair in DE], has_layout)
    assert pairs_at(path, "de-en", columns=tuple(names)) == DE


def test_an_errors_cause_names_no_option_and_crosses_processes(read):
    with pytest.raises(OptionError) as caught:
        read(rows("{0}\t{1}\n", DE), "de-en")
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.option == "columns" and "--" not in error.cause and "--columns" in str(error)
