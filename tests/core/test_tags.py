import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from ensemble.common.errors import EnsembleError
from ensemble.core.corpus import Corpus
from ensemble.core.tags import MOST_TYPES, decode_tags


def decoded(tags):
    return decode_tags(Corpus.from_sentences([["w"] * len(tags)]), tags)


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [
        ("B-{0} I-{0} I-{0} B-{0} O", "BIO"),
        ("B_{0} I_{0} I_{0} B_{0} O", "BIO"),
        ("b-{0} i-{0} i-{0} b-{0} o", "BIO"),
        ("I-{0} I-{0} I-{0} B-{0} O", "IOB1"),
        ("I-{0} I-{0} E-{0} E-{0} O", "IOE2"),
        ("B-{0} I-{0} E-{0} S-{0} O", "BIOES"),
        ("B-{0} I-{0} L-{0} U-{0} O", "BILOU"),
        ("B-{0} M-{0} E-{0} S-{0} O", "BMES"),
    ],
)
@pytest.mark.parametrize("name", ["LOC", "creative-work", "B-cell", "TYPE_I"])
def test_every_spelling_of_every_scheme(tags, scheme, name):
    result = decoded(tags.format(name).split())
    assert result.annotation.spans() == [(0, 3, name), (3, 4, name)]
    assert (result.scheme.name, len(result.repairs)) == (scheme, 0)


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("B I O", [(0, 2, "")]),
        ("LOC-B LOC-I E-MAIL-B", [(0, 2, "LOC"), (2, 3, "E-MAIL")]),
        ("LOC LOC O E-MAIL", [(0, 2, "LOC"), (3, 4, "E-MAIL")]),
    ],
)
def test_bare_and_suffixed_tags(tags, spans):
    assert decoded(tags.split()).annotation.spans() == spans


@pytest.mark.parametrize(
    ("tags", "repairs"),
    [("B-X O I-X B-X I-Y B-X", [2, 4]), ("S-X B-X O S-X E-X", [1, 4]), ("O O", [])],
)
def test_repairs_are_counted(tags, repairs):
    assert decoded(tags.split()).repairs.tolist() == repairs


@pytest.mark.parametrize(
    ("tags", "stray"),
    [
        ("B-X I-X O X", 4),
        ("X X O B-X", 4),
        ("X X O B-Y", 4),
        ("B-X OTHER OTHER", 2),
        ("X 0 0", 2),
        ("X _", 2),
        ("B-X B-", 2),
        ("B-X B-X\tY", 2),
    ],
)
def test_a_stray_tag_is_refused_at_its_place(tags, stray):
    with pytest.raises(EnsembleError, match=rf"token {stray}\): .* is not a tag"):
        decoded(tags.split(" "))


def test_the_limit_on_types():
    with pytest.raises(EnsembleError, match="limit of 1,000 entity types"):
        decoded([f"word{number}" for number in range(MOST_TYPES + 1)])


@given(st.lists(st.sampled_from(["O", *(f"{p}-{t}" for p in "BIES" for t in "XY")]), min_size=1))
def test_any_tags_are_read_as_conlleval_reads_them(tags):
    expected = [(start, last + 1, name) for name, start, last in get_entities(tags)]
    assert decoded(tags).annotation.spans() == expected
