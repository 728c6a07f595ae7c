import json
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CORPORA,
    needs_corpora,
    posix_only,
    random_transformer,
    toy_pairs,
    write_table,
    write_translation2019zh,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import ENGLISH, GERMAN, moses

from mt import UserError
from mt.data import prepare as preparing
from mt.data.batches import Pairs, group_by_length, in_order, make_batch, plan_epoch
from mt.data.catalog import find_corpus
from mt.data.fingerprints import fingerprint, fingerprints, load_seen
from mt.data.forms import find_repair
from mt.data.holdout import hold_out, in_reserve
from mt.data.prepare import DataSettings
from mt.data.store import load_pairs
from mt.data.tokenizers.base import END_ID, UNKNOWN_ID
from mt.data.tokenizers.subwords import Subwords
from mt.files import replacing
from mt.languages import Direction

TOKENIZER = Subwords.learn([text for pair in toy_pairs("zh-en", 200) for text in pair], ["zh", "en"], 400)


def prepare(direction, *data, **options):
    return preparing.prepare(Direction.parse(direction), DataSettings(tuple(map(str, data)), **options))


def training_pairs(store):
    sentences = [store.tokenizer.decode(ids.tolist()) for ids in np.split(store.tokens, store.lengths.cumsum()[:-1])]
    return list(zip(sentences[::2], sentences[1::2], strict=True))


def held_out_test(store):
    return load_pairs(store.folder / "test.jsonl", store.direction)


@settings(derandomize=True, database=None, max_examples=300)
@given(
    st.text(st.characters(codec="utf-8", exclude_characters="▁"))
    | st.sampled_from(["a </s> <pad> <2en>", "ＡＢ，“好”！"])
)
def test_tokenizer_gives_back_any_text(text):
    (ids,) = TOKENIZER.encode([text])
    assert TOKENIZER.decode(ids) == text
    assert min(ids) > UNKNOWN_ID and ids.index(END_ID) == len(ids) - 1 and TOKENIZER.start_id("en") not in ids


def test_fingerprints_never_change_and_ignore_form():
    assert fingerprint("Hello, world!") == fingerprint("hello  world") == 175622493177612
    assert fingerprint("?!") != fingerprint("...")
    assert len(set(fingerprints(["我們走吧！", "我们走吧。"], "zh"))) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [("ZH-en", "zh en"), ("en-zh-hant", "en zh-Hant"), ("zh-Hans-en", "zh en"), ("eng-cn", "en zh")],
)
def test_directions(text, expected):
    assert Direction.parse(text) == tuple(expected.split())


def test_cleaning_counts_each_reason(tmp_path):
    good = toy_pairs("zh-en", 60)
    bad = {
        "empty": ("", "Nothing here."),
        "duplicate": good[0],
        "untranslated": ("Same text.", "same text."),
        "swapped": ("I like Beijing.", "我喜欢 Beijing。"),
        "wrong script": ("Привет, мир.", "Hello, world."),
        "too long": ("很" * 300, "very " * 300),
        "length mismatch": ("好。", "This English sentence says a very great deal more than the Chinese one does."),
        "overlapping validation or test data": ("另一种说法。", good[55][1].upper()),
    }
    data = write_table(tmp_path / "a.tsv", "zh-en", [*good[:50], *bad.values(), ("我們喜歡書。", "We like books.")])
    valid = str(write_table(tmp_path / "b.tsv", "zh-en", good[50:]))
    store = prepare("zh-en", data, valid=valid)
    assert store.sources[0].dropped == dict.fromkeys(bad, 1) and store.sources[0].converted == 1
    assert training_pairs(store) == [*good[:50], ("我们喜欢书。", "We like books.")]
    assert store.valid == good[50:]
    assert set(load_seen(store.folder)) == {fingerprint(text) for pair in training_pairs(store) for text in pair}

    raw = prepare("zh-en", data, valid=valid, clean=False)
    assert raw.sources[0].dropped == {"too long": 1} and training_pairs(raw)[-1][0] == "我們喜歡書。"


@pytest.mark.parametrize(
    ("direction", "text"), [("zh-Hant-en", "我們喜歡書。"), ("ja-en", "図書館で馬と魚の本を読む。")]
)
def test_only_zh_is_simplified(tmp_path, direction, text):
    (tmp_path / "a.tsv").write_text("".join(f"{text}{n}\tWe like books {n}.\n" for n in range(30)), encoding="utf-8")
    assert all(source.startswith(text) for source, _ in training_pairs(prepare(direction, "a.tsv")))


def test_mostly_swapped_or_wholly_dropped_data_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"swapped|is English, not Chinese"):
        prepare("zh-en", write_table(tmp_path / "a.tsv", "zh-en", toy_pairs("en-zh", 30)))
    with pytest.raises(UserError, match=r"Nothing is left.*30 untranslated"):
        prepare("de-en", write_table(tmp_path / "a.tsv", "de-en", [(en, en) for _, en in toy_pairs("de-en", 30)]))
    assert not list(Path("data/prepared").glob("*/"))


def test_broken_records_are_reported_in_training_and_refused_in_validation(tmp_path):
    lines = [json.dumps({"zh": zh, "en": en}) for zh, en in toy_pairs("zh-en", 40)]
    (tmp_path / "a.jsonl").write_text("\n".join([*lines[:7], '{"zh": "cut', *lines[7:]]))
    (source,) = prepare("zh-en", "a.jsonl").sources
    assert source.dropped == {"broken": 1} and "line 8" in str(source)
    with pytest.raises(UserError, match="line 8"):
        prepare("zh-en", "a.jsonl", valid="a.jsonl")


@needs_corpora
def test_the_damaged_slice_of_translation2019zh():
    (source,) = prepare("zh-en", CORPORA / "formats" / "translation2019zh_damaged.json").sources
    assert source.dropped["swapped"] == 1 and source.dropped["broken"] == 1 and "line 28" in source.broken[0]


def test_holding_out_goes_by_sentence_whatever_the_order_or_direction(tmp_path):
    pairs = [(de + ending, en) for de, en in toy_pairs("de-en", 300) for ending in ("", " Ja.")]
    store = prepare("de-en", write_table(tmp_path / "a.tsv", "de-en", pairs))
    parts = [training_pairs(store), store.valid, held_out_test(store)]
    assert [len(part) for part in parts] == [480, 60, 60]
    assert sum(len({en for _, en in part}) for part in parts) == 300
    random.Random(1).shuffle(pairs)
    other = prepare("en-de", write_table(tmp_path / "b.tsv", "de-en", pairs))
    assert {pair[::-1] for pair in held_out_test(other)} == set(parts[2])


@pytest.mark.parametrize(("count", "least", "most"), [(20_000, 350, 450), (500_000, 2000, 2000)])
def test_large_corpora_hold_out_only_from_the_reserve(count, least, most):
    hashes = np.random.default_rng(0).integers(2**48, size=count)
    for held, reserve in zip(hold_out(hashes), in_reserve(hashes), strict=True):
        assert least <= held.sum() <= most and not (held & ~reserve).any()


def test_tokenizer_learns_from_training_data_only(tmp_path):
    valid = write_table(tmp_path / "b.tsv", "zh-en", [("龘龘龘。", "Zyzzyva.")] * 500)
    store = prepare("zh-en", write_table(tmp_path / "a.tsv", "zh-en", toy_pairs("zh-en", 50)), valid=str(valid))
    assert store.tokenizer.processor.piece_to_id("龘") == UNKNOWN_ID


@pytest.mark.parametrize("catalog", [False, True])
def test_limit_gives_a_trial_of_that_size(tmp_path, catalog):
    pairs = toy_pairs("zh-en", 2880)
    write_translation2019zh(tmp_path / "data", pairs[:2000], pairs[2000:2400] * 8 + pairs[2400:])
    store = prepare("zh-en", "translation2019zh" if catalog else "data/translation2019zh_train.json", limit=960)
    assert (len(store.lengths), len(store.valid), len(held_out_test(store)), store.trial) == (960, 320, 320, True)


def test_store_is_cached_by_content_and_settings(tmp_path, monkeypatch):
    data = write_table(tmp_path / "a.tsv", "de-en", toy_pairs("de-en", 50))
    first = prepare("de-en", data)
    assert prepare("de-en", data, max_length=100).key != first.key
    with monkeypatch.context() as patch:
        patch.delattr(preparing, "_build")
        moved = write_table(tmp_path / "elsewhere" / "a.tsv", "de-en", toy_pairs("de-en", 50))
        assert prepare("de-en", moved).folder == prepare("de-en", first.folder).folder == first.folder
    assert prepare("de-en", write_table(data, "de-en", toy_pairs("de-en", 51))).key != first.key


@pytest.mark.parametrize("grouping", [group_by_length, in_order])
def test_an_epoch_uses_each_source_by_its_weight_and_keeps_to_the_budget(grouping):
    lengths = np.random.default_rng(0).integers(1, 40, size=(1000, 2))
    pairs, sources = Pairs.packed(np.zeros(lengths.sum()), lengths), ([500, 100, 400], [(1, 3, 0.25), (1, 0, 0.25)])
    batches, *others = (plan_epoch(*sources, lambda rows: grouping(pairs, rows, 300), [1, n]) for n in (0, 0, 1))
    for direction, second in enumerate((3, 0)):
        uses = np.bincount(np.concatenate([rows for way, rows in batches if way == direction]), minlength=1000)
        assert set(uses[:500]) == {1} and set(uses[500:600]) == {second}
        assert (uses[600:].sum(), uses[600:].max()) == (100, 1)
    if grouping is in_order:
        assert max(lengths[rows[1:]].max(1).sum() for _, rows in batches) < 300
    else:
        assert max(len(rows) * lengths[rows].max() for _, rows in batches) <= 300
    order = [[rows.tolist() for _, rows in epoch] for epoch in (batches, *others)]
    assert order[0] == order[1] != order[2]


def test_labels_are_the_next_tokens_and_not_the_decoders_input():
    pairs = Pairs.of([[5, 1], [6, 7, 1]], [[8, 9, 1], [4, 1]])
    sources, targets = (pairs.sentences(np.array([1, 0]), side) for side in (0, 1))
    batch = make_batch(sources, targets, 0, random_transformer().config)
    assert batch.source.tolist() == [[6, 7, 1], [5, 1, 0]]
    assert batch.decoder_input.tolist() == [[2, 4, 1], [2, 8, 9]]
    assert batch.labels.tolist() == [[4, 1, -1], [8, 9, 1]]


@pytest.mark.parametrize(
    ("language", "prepared", "ordinary"),
    [
        ("en", "He said : &quot; I don &apos;t know ( yet ) . &quot;", 'He said: "I don\'t know (yet)."'),
        ("en", "It is n't Tom 's well @-@ known ' dog ' , at $ 5 .", "It isn't Tom's well-known 'dog', at $5."),
        ("en", "A gi@@ raf@@ fe , too .", "A giraffe, too."),
        ("en", "▁A ▁gi raffe , ▁too .", "A giraffe, too."),
        ("de", "Er sagt : „ Es sind 3,5 % . “ Gut , ja .", "Er sagt: „Es sind 3,5 %.“ Gut, ja."),
        ("fr", "C&apos; est l&apos; homme , oui .", "C'est l'homme, oui."),
        ("zh", "我 在 学习 New York 的 历史 ， 你 呢 ？", "我在学习New York的历史，你呢？"),
        ("zh", "议员 ( AM ) 担心 这个 新 名字 。", "议员(AM)担心这个新名字。"),
        ("zh", "这是一个很好的问题 我们明天再来讨论它 好不好", None),
        ("ko", "나는 오늘 학교 에 간다.", None),
        ("fr", "Vraiment ? Oui, c'est vrai !", None),
        ("en", "Write to a@@b.org, or use .NET ...", None),
    ],
)
def test_another_toolkits_preparation_is_undone(language, prepared, ordinary):
    assert find_repair([prepared] * 5, language)(prepared) == (ordinary or prepared)


def test_a_form_in_some_rows_is_left_and_mentioned():
    repair = find_repair([*map(moses, ENGLISH[:20]), *ENGLISH[20:]], "en")
    assert not repair.undone and "in some rows of a.en" in repair.notes("a.en")[0]


def test_training_undoes_tokenisation_unless_a_run_began_without_that(tmp_path):
    pairs = list(zip(GERMAN, ENGLISH, strict=True))
    clean = prepare("de-en", write_table(tmp_path / "a.tsv", "de-en", pairs))
    assert clean.sources[0].notes == ["Columns of a.tsv: source = de; target = en"]
    data = write_table(tmp_path / "b.tsv", "de-en", [(german, moses(english)) for german, english in pairs])
    store = prepare("de-en", data)
    assert (training_pairs(store), store.valid) == (training_pairs(clean), clean.valid)
    assert "Undid Moses-style tokenisation in column en of b.tsv" in str(store.sources[0])
    assert training_pairs(prepare("de-en", data, clean=False))[0][1].endswith(" .")

    given = store.direction, DataSettings((str(data),))
    earlier_key = preparing._key(*given, [find_corpus(str(data), store.direction)], [[], []], None)
    earlier = preparing.prepare(*given, resumed_key=earlier_key)
    assert earlier.key == earlier_key != store.key and training_pairs(earlier)[0][1].endswith(" .")
    assert preparing.prepare(*given, resumed_key=store.key).folder == store.folder


@pytest.mark.parametrize(
    ("german", "english", "message"),
    [
        ([text.replace("cat", "lion") + "!" for text in ENGLISH], ENGLISH, "column de of a.tsv is English, not German"),
        (ENGLISH, GERMAN, "languages of a.tsv are swapped"),
        (GERMAN, [*ENGLISH[:20], *ENGLISH[21:], "The end."], "shifted by one line from about pair 2"),
    ],
)
def test_a_corpus_that_would_teach_rubbish_is_refused_or_without_cleaning_noted(german, english, message):
    data = write_table(Path("a.tsv"), "de-en", zip(german, english, strict=True))
    with pytest.raises(UserError, match=message):
        prepare("de-en", data)
    assert message in str(prepare("de-en", data, clean=False).sources[0])


def test_training_says_that_text_is_lower_cased():
    data = write_table(Path("a.tsv"), "de-en", zip(GERMAN, map(str.lower, ENGLISH), strict=True))
    assert "column en of a.tsv is lower-cased" in str(prepare("de-en", data).sources[0])


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions_throughout(mode):
    Path("a").touch()
    Path("a").chmod(mode)
    with replacing(Path("a")) as file:
        assert Path(file.name).stat().st_mode & 0o777 == mode
        file.write(b"new")
    assert (Path("a").read_bytes(), Path("a").stat().st_mode & 0o777) == (b"new", mode)
