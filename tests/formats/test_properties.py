import contextlib
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import annotated, annotations, corpora, quietly

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.alignment import align
from ensemble.core.schemes import BIO, IO, SCHEMES
from ensemble.formats import read, write
from ensemble.formats.base import ReadOptions

AWKWARD = [
    *[
        "#",
        "##",
        "#a",
        "#newdoc",
        '"',
        '""',
        '""""',
        "'",
        "''",
        "'s",
        ",",
        ";",
        "|",
        "=",
        "-",
        "_",
        "O",
        "I",
        "B-X",
        "NA",
        "null",
        "0",
        "1",
        "007",
        "=1",
        "é",
        "語",
        "😀",
    ],
    *['{"', "[", '["a",', "word", "tag", "text", "sentence", "```", "sep=;", "a,O", "\\"],
    *("a b", "# a", "a\xa0b", "a\u2028b", "a\x85b", "a\x0cb"),
]
TYPES = [("LOC", "PER"), ("",), ("creative-work", "B", "O", "E-MAIL", "x_I", "é")]
NAMES = {"columns": "conll", "conllu": "conllu", "csv": "csv", "tsv": "tsv", "jsonl": "jsonl"}
PIECES = [*AWKWARD, *"\n\n\r\t\t  :{}]", "-DOCSTART-", "T1", '"tokens"', '"text"', '"label"', "\t_"]


@st.composite
def awkward_annotations(draw):
    corpus = draw(corpora(st.sampled_from(AWKWARD)))
    return draw(annotations(corpus, draw(st.sampled_from(TYPES))))


def written_and_read(annotation, name, scheme, format):
    with tempfile.TemporaryDirectory() as folder:
        write(annotation, Path(folder, name), scheme, format)
        return read(Path(folder, name), ReadOptions()).tagged()


@pytest.mark.parametrize("format", [*NAMES, "spans"])
@settings(max_examples=60)
@given(awkward_annotations(), st.sampled_from(list(SCHEMES.values())), st.sampled_from(["", ".gz"]))
def test_any_annotation_survives(format, annotation, scheme, packed):
    if format == "spans":  # There, O says that a span is no entity.
        annotation = annotation.renamed({"O": "other"})
    if scheme == IO and len(annotation.touching()):
        scheme = BIO
    back = written_and_read(annotation, f"a.{NAMES.get(format, 'json')}{packed}", scheme, format)
    assert back.corpus.sentences() == annotation.corpus.sentences()
    assert back.spans() == annotation.spans()


@given(awkward_annotations(), st.sampled_from(["a.ann", "a.ann.gz", "folder"]))
def test_any_annotation_survives_brat_by_its_characters(annotation, name):
    def by_characters(annotation):
        def letters(end):
            return "".join("".join(annotation.corpus.tokens[:end]).split())

        return letters(None), [(letters(s), letters(e), kind) for s, e, kind in annotation.spans()]

    back = written_and_read(annotation, name, BIO, "brat")
    assert by_characters(back) == by_characters(annotation)
    assert len(align(annotation.corpus, [back])[0]) == len(annotation)


@pytest.mark.parametrize("format", NAMES)
def test_io_merges_neighbours_aloud(format):
    with pytest.warns(EnsembleWarning, match="IO cannot keep 1 entity apart"):
        back = written_and_read(annotated("a/B-X b/B-X"), "a", IO, format)
    assert back.spans() == [(0, 2, "X")]


@pytest.mark.parametrize("format", NAMES)
def test_documents_and_spacy_s_blank_tokens_survive(load, format):
    given = load("-DOCSTART-\n\na\tO\n \tO\nb\tB\n\n-DOCSTART-\n\nc\tO\n").tagged()
    back = written_and_read(given, "a", BIO, format).corpus
    assert (back.tokens, back.document_bounds.tolist()) == (["a", " ", "b", "c"], [0, 3, 4])


@pytest.mark.parametrize("suffix", ["conll", "conllu", "csv", "tsv", "jsonl", "ann"])
@given(st.binary() | st.lists(st.sampled_from(PIECES)).map("".join).map(str.encode), st.booleans())
def test_any_bytes_give_a_corpus_or_our_error(suffix, content, skip):
    with tempfile.TemporaryDirectory() as folder, quietly(), contextlib.suppress(EnsembleError):
        Path(folder, "a.txt").write_bytes(content[::-1])
        Path(folder, f"a.{suffix}").write_bytes(content)
        format = suffix if suffix in ("conllu", "tsv") else None
        options = ReadOptions(input_format=format, skip_bad_rows=skip)
        assert len(read(Path(folder, f"a.{suffix}"), options).corpus)
