import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning

DKPRO = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api"
HEAD = (
    f"#FORMAT=WebAnno TSV 3.3\n{DKPRO}.lexmorph.type.pos.POS|PosValue\n"
    f"{DKPRO}.ner.type.NamedEntity|identifier|value\n#T_SP=webanno.custom.Quote|\n\n\n#Text=...\n"
)


def export(*rows):
    """Takes each row as `id token value`."""
    cells = (row.split(" ") for row in rows)
    return HEAD + "".join(f"{id}\t0-1\t{word}\tX\t*\t{value}\t_\t\n" for id, word, value in cells)


def test_ids_join_tokens_and_escapes_are_undone(load, shown):
    rows = ("1-1 La LOC[1]", "2-1 Paz LOC[1]", "2-2 Ayr LOC", r"3-1 a\_b A\|B", r"3-2 \_ _")
    reading = load(export(*rows))
    assert shown(reading) == "La/B-LOC Paz/I-LOC Ayr/B-LOC | a_b/B-A|B _"
    assert reading.corpus.lines.tolist() == [8, 9, 10, 11, 12]


@pytest.mark.parametrize(
    ("rows", "note", "expected"),
    [
        (("1-1 Uni *", "1-2 Ayr LOC"), "1 span with no label", "Uni Ayr/B-LOC"),
        (("1-1 ex-Ayr _", "1-1.1 Ayr LOC"), "widened 1 span", "ex-Ayr/B-LOC"),
    ],
)
def test_what_tags_cannot_hold_is_named(load, shown, rows, note, expected):
    with pytest.warns(EnsembleWarning, match=note):
        assert shown(load(export(*rows))) == expected


def test_other_layers(load, shown):
    content = export("1-1 Ayr LOC").replace("\t_\t\n", "\tsaid\t\n")
    with pytest.warns(EnsembleWarning, match="'NamedEntity.value', and not from 'Quote.'"):
        load(content)
    assert shown(load(content, tag_column="quote")) == "Ayr/B-said"
    assert load(export("1-1 Ayr LOC"), task="tokens").tagged().tags() == [["X"]]


def test_a_short_row_is_refused_with_its_line(load):
    with pytest.raises(EnsembleError, match=":9: expected an id and 6 cells"):
        load(export("1-1 Ayr LOC") + "1-2\t4-6\tis\n")


def test_stacked_spans_are_read(load):
    labels = load(export("1-1 Uni ORG[1]", "1-2 Ayr LOC[2]|ORG[1]")).tagged()
    assert labels.spans() == [(0, 2, "ORG"), (1, 2, "LOC")]
