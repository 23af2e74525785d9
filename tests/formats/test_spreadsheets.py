import csv
import io
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble.common.errors import EnsembleError
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIO
from ensemble.formats import write
from ensemble.formats.base import ReadOptions
from ensemble.formats.shared.layout import trimmed
from ensemble.formats.spreadsheets import Csv
from ensemble.storage.csv_stream import quoted_rows

READ = {
    "no header": 'Faro,B-LOC\n",",O\n,\nNA,O\n',
    "sentence named once": 'Sentence #,Word,POS,Tag\nS 1,Faro,N,B-LOC\n,",",",",O\nS 2,NA,N,O\n',
    "semicolons": "Faro;B-LOC\n,;O\n\nNA;O\n",
    "pipes": "word|tag\nFaro|B-LOC\n,|O\n\nNA|O\n",
    "padded": 'Faro, B-LOC\n",", O\n\nNA, O\n',
    "all quoted": '"Faro"\t"B-LOC"\n","\t"O"\n\n"NA"\t"O"\n',
    "excel's hint": "sep=;\nFaro;B-LOC\n,;O\n\nNA;O\n",
    "title, empty rows": 'Data,,\n,,\nsent,word,tag\n1,Faro,B-LOC\n,,\n1,",",O\n2,NA,O\n,,\n',
    "pandas' index": ',sentence_id,words,labels\n0,0,Faro,B-LOC\n1,0,",",O\n2,1,NA,O\n',
    "empty columns": ',word,,tag,\n,Faro,,B-LOC,\n,",",,O,\n,,,,\n,NA,,O,\n',
    "long names": 'Sentence No.,Token Text,NER Label\n7,Faro,B-LOC\n7,",",O\n8,NA,O\n',
    "tag is a part of speech": 'word,tag,entity\nFaro,NN,B-LOC\n",",PU,O\n\nNA,NN,O\n',
}
AT_RISK = ["=1+1", "+34", "-", "@a", "007", "1,5", "1/2", "1e5", "TRUE", "MARCH1", "'s", "'", " a"]


@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
@pytest.mark.parametrize("case", READ)
def test_reads(load, shown, case, name):
    assert shown(load(READ[case], name)) == "Faro/B-LOC , | NA"


def test_tsv_is_quoted_only_if_all_its_quotes_fit(load, shown):
    assert shown(load('""""\tO\n"5"""\tO\n', "in.tsv")) == '" 5"'
    assert shown(load('""""\tO\n"\tO\n', "in.tsv")) == '"""" "'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('word,tag\n",O\nhi,O\n",O\n', ":2: a quote opens here"),
        ("word,tag\na,O\n,,O\n", ":3: expected 2 columns, found 3"),
        ("word,tag\na,O\n,O\n", ":3: the token is empty"),
        ('word,tag\n"a\nb",O\nc,\n', ":4: the tag is empty"),
    ],
)
def test_refuses_with_the_line(load, content, message):
    with pytest.raises(EnsembleError, match=f"in.csv{message}"):
        load(content, "in.csv")


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_cells_stay_text_and_read_back(load, name, delimiter):
    tokens = [*AT_RISK, "plain", "1999", "a;=b", '"']
    write(Annotation.from_spans(Corpus.from_sentences([tokens], "=doc"), []), Path(name), BIO)
    content = Path(name).read_text("utf-8")
    rows = list(csv.reader(content.splitlines(), delimiter=delimiter))[1:]
    assert [row[2] for row in rows] == [f"'{t}" if t in AT_RISK else t for t in tokens]
    assert rows[0][0] == "'=doc"
    for saved in (content, f"A title\n{content}"):
        assert load(saved, name).corpus.tokens == tokens


def test_an_apostrophe_that_guards_nothing_stays(load, shown):
    assert shown(load("document,sentence,token,tag\nd,1,'s,O\nd,1,',O\n", "in.csv")) == "'s '"


def test_quoted_tags_need_not_be_the_last_cells(load, shown):
    assert shown(load('"Faro"\t"B-LOC"\t"x"\n"won"\t"O"\t"y"\n', "in.tsv")) == "Faro/B-LOC won"
    assert shown(load('1\t"I"\tO\n2\t"\tO\n', "in.tsv")) == '"I" "'


@given(st.lists(st.sampled_from([*'a,,"" \t\n\n\r\ufeff', "\r\n"]), max_size=12).map("".join))
@settings(max_examples=500)
def test_rows_equal_those_of_trimming_every_row(text):
    rows = Csv().rows(f"word,tag\nIto,B-PER\n{text}", "in.csv", ReadOptions())
    plain = quoted_rows(
        io.StringIO(text.replace("\r\r\n", "\n"), newline=""), ",", "", above=2, strict=False
    )
    expected = [
        (line, trimmed(cells) if "".join(cells).strip(" \t") else ()) for line, cells in plain
    ]
    assert [(line, rows[n]) for n, line in enumerate(rows.lines)][2:] == expected
