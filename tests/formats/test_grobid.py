import tarfile
from pathlib import Path

import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.core.annotation import Annotation
from ensemble.core.tokenisers import Tokeniser
from ensemble.formats import read, read_all
from ensemble.formats.base import ReadOptions
from ensemble.formats.grobid import with_bare_citations

pytestmark = pytest.mark.filterwarnings("ignore:.*cited patents? unlabelled")
PATENT = """<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet href="a.xsl"?>
<fulltext-document xmlns="urn:a"><abstract><p>Unlabelled.</p></abstract><description>
<p>See <bibl type="journal" xmlns="urn:b">Ito, <i>Gene</i> 1:2</bibl>
<ref typ="npl">Roe &amp; Müller</ref></p><p><bibl type="patent">US 1</bibl> and \
<ref typ="patent">EP 2</ref><!-- a note -->.</p></description></fulltext-document>"""


def texts_of(labels):
    return [" ".join(labels.corpus.tokens[start:end]) for start, end, _ in labels.spans()]


def test_publications_are_spans_and_patents_are_not(here):
    Path("WO1.xml").write_text(PATENT, "utf-8")
    reading = read("WO1.xml", ReadOptions())
    assert texts_of(reading.annotation) == ["Ito , Gene 1:2", "Roe & Müller"]
    assert reading.corpus.tokens[-6:] == ["US", "1", "and", "EP", "2", "."]
    assert reading.corpus.breaks.tolist()[1:] == [0, 0, 0, 0, 1, 0, 0, 2, 0, 0, 0, 0, 0]
    assert "left 2 cited patents unlabelled" in reading.notes


def test_it_joins_a_file_of_bare_tags_under_one_type_and_keeps_its_columns(here):
    Path("WO1.xml").write_text(PATENT, "utf-8")
    Path("US1.bio").write_text("See\tVB\tO\nIto\tNNP\tB\n1999\tCD\tI\n")
    with pytest.warns(EnsembleWarning, match="differ in width|cited patents"):
        both = read_all([Path("US1.bio"), Path("WO1.xml")], "train", ReadOptions())
    assert (both.annotation.types, len(both.annotation)) == (("",), 3)
    assert both.corpus.columns[0][:4] == ["VB", "NNP", "CD", "_"]
    assert (both.corpus.padded_columns, both.corpus.breaks[3 + 5]) == (1, 1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("</i>", "", "WO1.xml:4: this is not sound XML"), ("description", "claims", "no <descr")],
)
def test_a_damaged_patent_is_an_error(here, old, new, message):
    Path("WO1.xml").write_text(PATENT.replace(old, new), "utf-8")
    with pytest.raises(EnsembleError, match=message):
        read("WO1.xml", ReadOptions())


def test_bare_citations_are_labelled_where_they_touch_no_label():
    text = (
        "Ito et al., 1999, Gene 1:2 and van Roe et al. (2001b) in March, 2003 "
        "(Ito, 1998; Ito & Roe, supra; Table 2004)"
    )
    corpus = Tokeniser("treebank", "documents")(text).corpus
    assert texts_of(with_bare_citations(Annotation.from_spans(corpus, [(0, 8, "")]))) == [
        "Ito et al. , 1999 , Gene 1:2",
        "van Roe et al . ( 2001b )",
        "Ito , 1998",
        "Ito & Roe , supra",
    ]


def test_a_public_patent_of_each_kind(here, public_data):
    counts = {"corpus/EP-1116605-B1.xml": 3, "corpus/WO2005021749A1.xml": 7}
    with tarfile.open(public_data / "grobid-patents/originals.tar.xz") as archive:
        for name, count in counts.items():
            Path("in.xml").write_bytes(archive.extractfile(name).read())
            assert len(read("in.xml", ReadOptions()).annotation) == count
