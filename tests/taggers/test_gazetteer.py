import gzip
import itertools
import json
from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from support import corpora, quietly

import ensemble
from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.tokenisers import Tokeniser, TokeniserName
from ensemble.runs.models import load_tagger, save_tagger
from taggers.gazetteer import GazetteerTagger


def gazetteer(**settings):
    tagger = GazetteerTagger(GazetteerTagger.Settings(**settings))
    tagger.fit(Annotation.from_spans(Corpus.from_sentences([]), []), None, None)
    return tagger


def found(tagger, text, tokeniser=("words",), spacing_known=True):
    corpus, starts, ends = Tokeniser(*tokeniser)(text)
    spans = tagger.predict(replace(corpus, offsets=starts if spacing_known else None)).spans()
    return [(text[starts[start] : ends[end - 1]], name) for start, end, name in spans]


@pytest.mark.parametrize("tokeniser", get_args(TokeniserName))
@pytest.mark.parametrize("spacing_known", [True, False])
def test_every_tokeniser_gives_the_same_matches(tokeniser, spacing_known):
    words = ["Jean-Luc O'Neil", "AT&T", "U.S. Steel", "Don't Look Up", "Acme Inc", "Peru\u0301"]
    patterns = [r"\d{4}-\d\d-\d\d", r"\w+@\w+\.org", r"\$\d+\.\d\d a day"]
    tagger = gazetteer(words={"W": words}, patterns={"P": patterns})
    text = (
        "Jean-Luc O’Neil left AT&T for U.S.\nSteel on 2020-01-02 and saw Don't Look Up in Perú "
        "for $3.50  a day with ada@example.org of Acme Inc."
    )
    spans = found(tagger, text, (tokeniser, "documents"), spacing_known)
    assert [(text.rstrip("."), name) for text, name in spans] == [
        ("Jean-Luc O’Neil", "W"), ("AT&T", "W"), ("U.S.\nSteel", "W"), ("2020-01-02", "P"),
        ("Don't Look Up", "W"), ("Perú", "W"), ("$3.50  a day", "P"), ("ada@example.org", "P"),
        ("Acme Inc", "W"),
    ]  # fmt: skip


def test_given_tokens_are_tagged_whole_and_within_a_sentence():
    tagger = gazetteer(
        words={"W": ["iran", "well", "new york", "东京"]},
        patterns={"P": ["Jan|January", "x*", "(?x) o n e # a comment"]},
        ignore_case=True,
    )
    text = "I ran to well-known IRAN in january, alone. It is new\n\nYork has one. 我在东京住"
    assert found(tagger, text) == [
        ("well-known", "W"),
        ("IRAN", "W"),
        ("january", "P"),
        ("one", "P"),
        ("东京", "W"),
    ]
    assert found(gazetteer(words={"W": "Iran"}, patterns={"P": "May"}), "IRAN may") == []


IN_TEXT = {
    "Warner Bros. Pictures met in Ft. Worth.": ["Warner Bros. Pictures", "Ft. Worth"],
    "A Paris-based Parisian, anti-Paris or Paris/Ankara.": ["Paris", "Paris", "Paris", "Ankara"],
    "Warner Bros.\n\nPictures": [],
    "Ankara'ya ve Ankara’dan; Ankaralı": ["Ankara", "Ankara"],
    "서울에서 김철수씨는 Paris를, 남서울": ["서울", "김철수", "Paris"],
    "ฉันไปกรุงเทพเมื่อวานกับสมชาย สมชายี": ["กรุงเทพ", "สมชาย"],
    "وبمصر ثم בחיפה, مصري": ["مصر", "חיפה"],
    "राम ने रामायण": ["राम"],
    "ﬁ-Paris_ﬁ-Paris2": ["Paris", "Paris"],
    "Call +1-555-201-3344x2, id=555-201-3344&a or 555-201-33445.": ["555-201-3344"] * 2,
    "See No. 12 now. Note: this. Not that.": ["No. 12", "Note: this."],
}


@pytest.fixture(scope="module")
def extractor(tmp_path_factory):
    names = ["Warner Bros. Pictures", "Ft. Worth", "Paris", "서울", "กรุงเทพ", "مصر", "חיפה"]
    people = ["Ankara", "김철수", "สมชาย", "राम"]
    config = tmp_path_factory.mktemp("lists") / "ensemble.toml"
    config.write_text(
        f'run = "run"\n[taggers.a]\nkind = "gazetteer"\nwords.A = {json.dumps(names)}\n'
        f'[taggers.b]\nkind = "gazetteer"\nwords.B = {json.dumps(people)}\n'
        r"patterns.C = ['\d{3}-\d{3}-\d{4}', 'No\. \d+', 'Note: .*']"
    )
    ensemble.train(config)
    return ensemble.load(config.parent / "run", k=1)


@pytest.mark.parametrize("text", IN_TEXT)
def test_in_raw_text_no_guessed_token_or_sentence_hides_a_match(extractor, text):
    entities = extractor.extract(text)
    assert [entity.text for entity in entities] == IN_TEXT[text]
    assert all(text[entity.start : entity.end] == entity.text for entity in entities)


@given(
    corpora(st.sampled_from(["a", "b", "ab"])),
    st.sets(
        st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=3).map(tuple), min_size=1
    ),
)
def test_the_longest_match_stays_and_then_the_leftmost(corpus, entries):
    listed = [
        (start, end, "X")
        for first, stop in corpus.sentence_ranges()
        for start, end in itertools.combinations(range(first, stop + 1), 2)
        if tuple(corpus.tokens[start:end]) in entries
    ]
    expected, taken = [], set()
    for span in sorted(listed, key=lambda s: -len("".join(corpus.tokens[s[0] : s[1]]))):
        if taken.isdisjoint(range(*span[:2])):
            taken.update(range(*span[:2]))
            expected.append(span)
    tagger = gazetteer(words={"X": list(map(" ".join, entries))})
    assert tagger.predict(corpus).spans() == sorted(expected)


def test_words_outrank_files_which_outrank_patterns(tmp_path):
    (tmp_path / "names").write_text("Jordan\nParis\n")
    files = dict.fromkeys(("PER", "LOC"), str(tmp_path / "names"))
    with pytest.warns(EnsembleWarning, match="1 entry under several .* 'Paris' as LOC, not PER"):
        tagger = gazetteer(files=files, words={"PER": ["Jordan"]}, patterns={"A": r"[A-Z]\w+"})
    assert [name for _, name in found(tagger, "Jordan saw Paris and Lima")] == ["PER", "LOC", "A"]


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("list.txt", "Perú\n\n  Washington, D.C.\t\n".encode(), None),
        ("notepad.txt", "Perú\r\nWashington, D.C.".encode("utf-16"), None),
        ("list.txt.gz", gzip.compress("Perú\nWashington, D.C.".encode(), mtime=0), "name"),
        ("excel.csv", 'Perú\r\n"Washington, D.C."\r\n'.encode("utf-8-sig"), None),
        ("list.json", '[\n "Perú",\n "Washington, D.C."\n]'.encode(), None),
        ("list", b'["Per\\u00fa", null, "Washington, D.C."]', None),
        ("rows.jsonl", '{"name": "Perú"}\n{"name": "Washington, D.C."}'.encode(), "name"),
        ("one.csv", 'name\nPerú\n"Washington, D.C."\n'.encode(), "name"),
        ("wide.csv", "id;name\n1;Perú\n2;Washington, D.C.\n3;\n".encode("cp1252"), "name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_list_is_read_from_a_file_and_saved_with_the_tagger(name, content, column, tmp_path):
    (tmp_path / name).write_bytes(content)
    with quietly():
        tagger = gazetteer(files={"LOC": str(tmp_path / name)}, column=column)
    save_tagger(tagger, "gazetteer", "", tmp_path / "saved")
    (tmp_path / name).unlink()
    spans = found(load_tagger(tmp_path / "saved"), "name Perú or Washington, D.C. 1")
    assert spans == [("Perú", "LOC"), ("Washington, D.C.", "LOC")]


@pytest.mark.parametrize(
    ("name", "content", "column", "message"),
    [
        ("a.txt", "Lima\nQuito\tLOC\n", None, "a.txt:2: expected one entry, found 2 columns"),
        ("a.csv", "name,size\nLima,9\n", None, "a.csv:1: expected one entry"),
        ("a.csv", "name,size\nLima,9\n", "city", "has no column 'city'"),
        ("a.json", '{"LOC": ["Lima"]}', None, "a.json:1: expected a string, found an object"),
        ("a.json", '["Lima", ', None, "not JSON"),
        ("a.txt", "\n\n", None, "is empty"),
        ("a.txt", None, None, "no such file"),
    ],
)
def test_a_file_that_is_no_list_is_refused(name, content, column, message, tmp_path):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(EnsembleError, match=message):
        gazetteer(files={"LOC": str(tmp_path / name)}, column=column)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "give it words, files or patterns"),
        ({"patterns": {"X": "(a"}}, "not a regular expression"),
        ({"patterns": {"X": "\bword\b"}}, "backspace"),
        ({"words": {"O": "a"}}, "cannot name a type"),
        ({"words": {"X": "a"}, "scheme": "TOKENS"}, "cannot label every token"),
    ],
)
def test_settings_that_could_tag_nothing_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        GazetteerTagger.Settings(**settings)


def test_an_article_may_lose_its_first_letter_to_a_preposition():
    tagger = gazetteer(words={"LOC": ["القاهرة", "הגליל העליון"]})
    text = "للقاهرة قاهرة בגליל העליון גליל העליון"
    assert found(tagger, text) == [("للقاهرة", "LOC"), ("בגליל העליון", "LOC")]


def test_turkish_i_is_folded_and_an_unfolded_saved_list_still_matches(tmp_path):
    tagger = gazetteer(words={"LOC": ["İzmir", "ISPARTA", "diyarbakır"]}, ignore_case=True)
    names = ["izmir", "İZMİR", "ısparta", "Isparta", "DİYARBAKIR"]
    tagger.save(tmp_path)
    tagger.load(tmp_path)
    assert found(tagger, " ve ".join(names)) == [(name, "LOC") for name in names]
    (tmp_path / "entries.json").write_text(json.dumps({"LOC": ["i \u0307 zmir ", "diyarbakır "]}))
    tagger.load(tmp_path)
    assert found(tagger, "İzmir ve Diyarbakır") == [("İzmir", "LOC"), ("Diyarbakır", "LOC")]
