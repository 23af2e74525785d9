import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Span
from ensemble.formats.base import ReadOptions
from ensemble.formats.shared.offsets import TEXT_UNITS, MentionedText
from ensemble.formats.shared.standoff import MarkedText, read_marked

COUNTS = {
    "characters": len,
    "UTF-16 units": lambda text: len(text.encode("utf-16-le")) // 2,
    "characters with CRLF as one": lambda text: len(text.replace("\r\n", "\n")),
    "UTF-16 units with CRLF as one": lambda t: (
        len(t.replace("\r\n", "\n").encode("utf-16-le")) // 2
    ),
    "UTF-8 bytes": lambda text: len(text.encode()),
}
PUBTATOR = "7|t|Iron in soil.\n7|a|Zinc too.\n7\t0\t4\tIron\tMetal\tD1\n7\t14\t18\tZinc\tMetal\n"


def held(reading):
    tokens = reading.corpus.tokens
    return [
        f"{' '.join(tokens[start:end])}/{kind}" for start, end, kind in reading.tagged().spans()
    ]


@pytest.mark.parametrize("name", COUNTS)
@given(st.lists(st.sampled_from(["a", "é", "😀", "\r\n", "\n", " "])))
def test_a_ruler_agrees_with_counting(name, pieces):
    ruler = next(unit for unit in TEXT_UNITS if unit.name == name).ruler(
        MentionedText("".join(pieces), [])
    )
    for before in ("".join(pieces[:n]) for n in range(len(pieces) + 1)):
        assert ruler.place(0, COUNTS[name](before)) == (0, len(before))


@pytest.mark.parametrize("name", list(COUNTS)[1:])
@pytest.mark.parametrize("quoted", [False, True])
def test_quotes_or_word_edges_prove_the_unit(load, name, quoted):
    text, count, spans = "Olá 🎉🎉 Irene\r\n\r\nflew to Porto yesterday", COUNTS[name], []
    for word in ("Irene", "Porto"):
        start = count(text[: text.index(word)])
        spans.append(
            {"start": start, "end": start + 5, "label": "X", "text": word if quoted else None}
        )
    plain = {"text": "To Faro", "spans": [[3, 7, "X"]]}
    is_proven = quoted or name != "UTF-8 bytes"
    with pytest.warns(EnsembleWarning) as said:
        reading = load(json.dumps([plain, {"text": text, "spans": spans}]))
    assert (held(reading) == ["Faro/X", "Irene/X", "Porto/X"]) == is_proven
    assert (f"as {name}, since" if is_proven else "inside a word") in str(said[-1].message)


def test_characters_beside_emoji_are_read_in_silence(load):
    assert held(load(json.dumps({"text": "🎉 Irene flew", "label": [[2, 7, "X"]]}))) == ["Irene/X"]


def test_a_unit_that_nothing_proves_is_warned_of(load):
    with pytest.warns(EnsembleWarning, match="UTF-16 units fit as well and would move 1 span"):
        assert held(load(json.dumps({"text": "🎉我去北京了", "label": [[3, 5, "X"]]}))) == [
            "北 京/X"
        ]


def test_inclusive_ends_are_warned_of_unless_quotes_prove_them(load):
    span = {"start": 0, "end": 4, "label": "X"}
    with pytest.warns(EnsembleWarning, match="inside a word in 1 of 1 span, such as 'Iren'"):
        load(json.dumps({"text": "Irene flew", "spans": [span]}))
    with pytest.warns(EnsembleWarning, match="inclusive ends"):
        reading = load(json.dumps({"text": "Irene flew", "spans": [span | {"text": "Irene"}]}))
    assert held(reading) == ["Irene/X"]


@pytest.mark.parametrize(
    ("fields", "unit"),
    [
        ({"text": "Irene flew to Vila Real", "spans": [[0, 1, "X"], [3, 5, "X"]]}, "tokens,"),
        ({"spans": [[0, 0, "X"], [3, 4, "X"]]}, "tokens with inclusive ends"),
        ({"ner": [[0, 1, "X"], [3, 5, "X"]]}, "tokens,"),
        ({"spans": [[0, 5, "X"], [14, 23, "X"]]}, "characters"),
    ],
)
def test_offsets_beside_tokens(load, fields, unit):
    with pytest.warns(EnsembleWarning, match=f"read the offsets as {unit}"):
        reading = load(json.dumps({"tokens": ["Irene", "flew", "to", "Vila", "Real"]} | fields))
    assert held(reading) == ["Irene/X", "Vila Real/X"]


def test_one_bad_span_does_not_change_the_unit_of_the_rest(load):
    good = {"tokens": ["Irene", "flew", "."], "spans": [[0, 1, "X"]]}
    with pytest.raises(EnsembleError, match="the span 1-1 is not within the text's 3 tokens"):
        load(json.dumps([good] * 9 + [good | {"spans": [[1, 1, "X"]]}]))


@pytest.mark.parametrize(
    "entities",
    [
        [{"text": "Faro", "label": "LOC"}],
        [{"entity": "Faro", "type": "LOC"}],
        [{"name": "faro", "category": "LOC"}],
        [["Faro", "LOC"]],
        {"LOC": ["Faro"], "PER": [], "ORG": None},
        {"LOC": "Faro"},
        {"Faro": "LOC"},
        '[{"word": "Faro", "entity": "LOC"}]',
    ],
)
def test_strings_with_no_offsets(load, shown, entities):
    reading = load(json.dumps({"text": "Faro, Faroe, Faro", "entities": entities}))
    assert shown(reading) == "Faro/B-LOC , Faroe , Faro/B-LOC"


@pytest.mark.parametrize(
    ("text", "strings", "expected"),
    [
        ("US or us", [["US", "X"]], ["US/X"]),
        (
            "São\n Paulo’s AT&T",
            [["são paulo's", "X"], ["AT & T", "Y"]],
            ["São Paulo ’s/X", "AT&T/Y"],
        ),
        ("York in New York", [["York", "X"], ["New York", "Y"]], ["York/X", "New York/Y"]),
        ("Ada met Ada and Ada", [["Ada", "X"], ["Ada", "Y"]], ["Ada/X", "Ada/Y", "Ada/Y"]),
        ("我去北京了", [["北京", "X"]], ["北 京/X"]),
        ("The U.S. told us", [["US", "X"]], ["U.S./X"]),
        ("In Peru\u0301", [["Peru", "X"]], ["Peru\u0301/X"]),
        ("إلى مصر وبمصر ثم للعراق", [["مصر", "X"], ["العراق", "Y"]], ["مصر/X", "مصر/X", "لعراق/Y"]),
        ("גר בחיפה ומחיפה", [["חיפה", "X"]], ["חיפה/X", "חיפה/X"]),
        ("Ada Berg saw", [["Ada", "B-PER"], ["Berg", "I-PER"], ["saw", "O"]], ["Ada Berg/PER"]),
        (
            "Ada, Bo at Ayr",
            [["Ada", "I-X"], ["Bo", "I-X"], ["Ayr", "Y"]],
            ["Ada/X", "Bo/X", "Ayr/Y"],
        ),
        ("May may May", [["May", "O"], ["May", "X"]], ["May/X"]),
        ("a b c", [["a", "B-cell"], ["b", "E-MAIL"], ["c", "X"]], ["a/B-cell", "b/E-MAIL", "c/X"]),
    ],
)
def test_the_rule_for_finding_strings(load, text, strings, expected):
    assert held(load(json.dumps({"text": text, "entities": strings}))) == expected


def test_strings_that_are_not_there_are_counted(load):
    with pytest.warns(EnsembleWarning, match="did not find 2 strings .*, such as 'Lisbon'"):
        reading = load(json.dumps({"text": "To Faro", "ents": {"X": ["Far", "Lisbon", "Faro"]}}))
    assert held(reading) == ["Faro/X"]


def test_an_acronym_is_not_found_in_a_pronoun(load):
    with pytest.warns(EnsembleWarning, match="did not find 2 strings"):
        assert not held(load(json.dumps({"text": "Who told us", "ents": {"X": ["WHO", "US"]}})))


@pytest.mark.parametrize("quote", ["il-2", "IL2", "IL 2", "Il–2."])
def test_a_quote_may_differ_in_case_and_punctuation(load, quote):
    span = {"start": 0, "end": 4, "label": "X", "text": quote}
    assert held(load(json.dumps({"text": "IL-2 binds", "spans": [span]}))) == ["IL-2/X"]
    assert held(load(f"7|t|IL-2 binds\n7\t0\t4\t{quote}\tX\n")) == ["IL-2/X"]


def test_the_remedy_for_wrong_offsets_loses_nothing(load):
    spans = [{"start": s, "end": s + 3, "label": "X", "text": "Ada"} for s in (0, 13)]
    record = {"text": "Ada and Ada and Ada", "spans": spans}
    with pytest.raises(EnsembleError, match=r"(?s)quotes 'Ada', but holds 'nd '.*`skip_bad_rows`"):
        load(json.dumps(record))
    answer = {"text": record["text"], "output": json.dumps(spans)}
    for content, skip in ((record, True), (answer, False)):
        with pytest.warns(EnsembleWarning, match="moved 1 span"):
            labels = load(json.dumps(content), skip_bad_rows=skip).tagged()
        assert labels.spans() == [(0, 1, "X"), (4, 5, "X")]


def test_skipping_is_not_suggested_for_many_lines(load):
    with pytest.raises(EnsembleError, match="Fix the 11 lines with faults; to skip them would"):
        load(PUBTATOR + "7\t5\t7\tof\tX\n" * 11)


def test_the_limit_on_types_holds_for_spans(load):
    with pytest.raises(EnsembleError, match="limit of 1,000 entity types"):
        load(json.dumps({"text": "a", "spans": [[0, 1, f"T{n}"] for n in range(1001)]}))


@st.composite
def marked_texts(draw):
    text = "a" + "".join(draw(st.lists(st.sampled_from([*'. "\n\rJ', "Dr", "n't", "Ab", "\n\n"]))))
    text = draw(st.sampled_from(["", "\n", '"'])) + text
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2).map(sorted)
    spans = [Span(*pair, "X") for pair in draw(st.lists(edges, max_size=2))]
    whole = st.sampled_from([None, [(0, len(text))]])
    return MarkedText("id", text, spans, draw(whole), draw(whole))


@given(st.lists(marked_texts(), min_size=2, max_size=3))
def test_texts_read_together_are_as_they_are_alone(texts):
    def facts(labels):
        corpus = labels.corpus
        arrays = (corpus.lines, corpus.offsets, corpus.breaks, corpus.document_bounds)
        return labels.spans(), corpus.sentences(), [array.tolist() for array in arrays]

    together = read_marked(texts, "in", "spans", ReadOptions()).tagged()
    with patch("ensemble.formats.shared.standoff._BATCH_CHARACTERS", 1):
        alone = read_marked(texts, "in", "spans", ReadOptions()).tagged()
    assert facts(together) == facts(alone)


def test_pubtator(load):
    reading = load(f"{PUBTATOR}7\tCID\tD1\tD2\n\n8|t|None.\n8|a|\n", "in.txt")
    assert held(reading) == ["Iron/Metal", "Zinc/Metal"]
    assert [document.id for document in reading.corpus.documents] == ["7", "8"]


@pytest.mark.parametrize("line", ["7\t5\t7\tof\tX", "9\t5\t7\tin\tX", "7\t5\t7"])
def test_a_bad_line_of_pubtator(load, line):
    with pytest.raises(EnsembleError, match=r"in\.conll:5: "):
        load(PUBTATOR + line)
    with pytest.warns(EnsembleWarning, match="skipped 1 bad row"):
        assert len(load(PUBTATOR + line, skip_bad_rows=True).tagged()) == 2


def test_pubtator_s_quotes_may_have_spaces_for_quotation_marks(load):
    assert held(load('7|t|A "big" lump\n7\t2\t12\t big  lump\tX\n')) == ['" big " lump/X']
