import contextlib
import csv
import gzip
import io
import json
import re
import warnings
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.common.errors import EnsembleError
from ensemble.extraction.documents import RawDocument
from ensemble.extraction.passages import cut
from ensemble.extraction.sources import TextInputs
from ensemble.storage.records import InputOptions

TEXT = "She moved to Paris."


def found(result):
    return [(row["doc"], row["text"]) for row in map(json.loads, result.stdout.splitlines())]


@given(st.lists(st.text("ab \n", max_size=90)), st.integers(8, 30), st.integers(1, 4))
def test_passages_tile_a_text_with_context_however_it_arrives(blocks, size, context):
    text = "".join(blocks)
    passages = list(cut(RawDocument("", blocks), size, context))
    assert passages == list(cut(RawDocument("", [text]), size, context))
    assert "".join(passage.own_text for passage in passages) == text
    for passage in passages:
        assert text.startswith(passage.text, passage.offset)
        assert len(passage.text) <= size + 5 * context
        assert passage.is_last or len(passage.text) - passage.own_end >= context
        assert not passage.offset or passage.own_start >= context


def test_a_long_document_gives_each_entity_once_at_its_own_offset(project, cli):
    text = (TEXT + "\r\n\r\n") * 50_000
    Path("long.txt.gz").write_bytes(gzip.compress(text.encode()))
    rows = map(json.loads, cli("extract", "long.txt.gz", "--jobs", 1).stdout.splitlines())
    assert [row["start"] for row in rows] == list(range(13, len(text), 23))


def test_json_lines_keep_their_ids_and_lose_only_their_bad_rows(project, cli):
    rows = [{"id": 7, "text": TEXT}, {"body": TEXT}, {"text": "\ud83d " + TEXT}, {"text": None}]
    Path("news.jsonl").write_text("\n".join([*map(json.dumps, rows), "", "{oops"]))
    result = cli("extract", "news.jsonl", status=1)
    assert found(result) == [("7", "Paris"), ("news:3", "Paris")]
    for complaint in (
        ":2: this row has no 'text'",
        ":4: its 'text' is not",
        ":6: this is not JSON",
        "3 unread",
    ):
        assert complaint in result.stderr


@pytest.mark.parametrize("form", ["stdin", "array.jsonl", "rows.txt", "old.jsonl", "packed.zip"])
def test_json_is_known_by_its_content_and_its_fields_can_be_named(project, cli, form):
    rows = [{"no": "A", "body": TEXT}, {"no": "B", "body": TEXT}]
    lines = "".join(json.dumps(row) + "\r\n" for row in rows)
    Path("old.jsonl").write_bytes(("// A note\r" + lines.replace("\r\n", ",\r")).encode())
    Path("array.jsonl").write_text(json.dumps(rows, indent=2))
    Path("rows.txt").write_bytes(lines.encode("utf-16"))
    with zipfile.ZipFile("packed.zip", "w") as archive:
        archive.writestr("rows.jsonl", lines)
    fields = ("--text-field", "body", "--id-field", "no")
    result = cli("extract", form.replace("stdin", "-"), *fields, stdin=lines)
    assert found(result) == [("A", "Paris"), ("B", "Paris")]


def test_a_patent_is_named_by_its_number_and_brings_its_front_page_on_request(project, cli):
    Path("page").write_text(
        '<html><meta name="citation_patent_number" content="US:123">'
        '<meta name="citation_reference" content="Ito, Gene 1:2 (1999)">'
        f'<section itemprop="description"><p>{TEXT}</p></section></html>'
    )
    assert found(cli("extract", "page")) == [("US123", "Paris")]
    rows = map(json.loads, cli("extract", "page", "--front-page").stdout.splitlines())
    assert [(row["source"], row["start"], row["text"]) for row in rows] == [
        ("text", 13, "Paris"),
        ("front_page", None, "Ito, Gene 1:2 (1999)"),
    ]


def read(*names, **options):
    """Returns each document's id and text, and the warnings."""
    with warnings.catch_warnings(record=True, action="always") as said:
        sources = TextInputs.named(list(map(Path, names)), InputOptions(**options))
        with contextlib.suppress(EnsembleError):
            documents = []
            documents.extend((passage.doc, passage.text) for passage in sources.passages())
    return documents, "\n".join(str(warning.message) for warning in said)


PATENT = (
    '<ep-patent-document doc-number="1" kind="A1"><abstract>Žito</abstract></ep-patent-document>'
)
ROWS = [("007", 'A "lid",\nor two.'), ("8", "A pot.")]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt", "t.tsv.zip", "t.parquet"])
def test_a_table_is_a_document_a_row(here, name):
    written = io.StringIO()
    csv.writer(written, "excel-tab" if "tsv" in name else "excel").writerows(
        [("no", "body"), *ROWS]
    )
    if name.endswith("zip"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr("t.tsv", written.getvalue())
    elif name.endswith("parquet"):
        import pyarrow.parquet

        rows = [{"no": no, "body": body, "size": 1} for no, body in ROWS]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), name)
    else:
        Path(name).write_bytes(written.getvalue().encode())
    assert read(name, text_field="body", id_field="no") == (ROWS, "")
    documents, said = read(name, text_field="bodies")
    assert (documents, "Did you mean 'body'" in said) == ([], True)
    assert "has no 'number'" in read(name, text_field="body", id_field="number")[1]


def test_rows_with_no_text_are_counted(here):
    Path("t.csv").write_text("id,text\n1,A lid.\n2,\n3, \n")
    assert read("t.csv")[1] == "t.csv:3: 'text' is empty, in 2 records"


def test_dotted_paths_reach_into_objects_and_lists(here):
    row = {"meta": {"no": 5}, "a.b": "Flat.", "claims": [{"text": ["A", "B"]}, {"text": ["C"]}]}
    Path("p.jsonl").write_text(json.dumps(row))
    for field, text in {
        "a.b": "Flat.",
        "claims.text": "A\n\nB\n\nC",
        "claims.1.text.0": "C",
    }.items():
        assert read("p.jsonl", text_field=field, id_field="meta.no") == ([("5", text)], "")
    assert "Did you mean 'claims.text'" in read("p.jsonl", text_field="claims")[1]
    assert "is a list" in read("p.jsonl", text_field="a.b", id_field="claims.text")[1]


@pytest.mark.parametrize(
    ("content", "options", "warning"),
    [
        ('<?xml version="1.0"?><cn-patent>Lid</cn-patent>', {}, "tags and all"),
        ("<html>\n<p>Lid</p></html>", {}, "tags and all"),
        ("no\tbody\n1\tA lid.\n", {}, "if it is a table, set `text_field`"),
        ("A lid.", {"id_field": "no"}, "`id_field` can apply only to JSON and tables"),
        ("Sound, text, and images\nare kept, and sent, as is.", {}, ""),
        ("\tAn indented line.\n\tAnd <b>another</b>.", {}, ""),
    ],
)
def test_only_prose_is_read_as_plain_text_in_silence(here, content, options, warning):
    Path("in").write_bytes(content.encode())
    documents, said = read("in", **options)
    assert documents == [("in", content)]
    assert warning in said if warning else not said


def test_a_named_encoding_applies_to_patents(here):
    Path("in").write_bytes(PATENT.encode("iso-8859-2"))
    assert read("in", encoding="iso-8859-2") == ([("EP1A1", "Žito")], "")


def test_what_is_passed_over_is_named(here):
    Path("in").mkdir()
    Path("in/README.md").write_text("About these.")
    with zipfile.ZipFile("in/week.zip", "w") as archive:
        archive.writestr("drawing.tif", b"II*\0\x08\0")
        archive.writestr("scan.pdf", b"%PDF-1.4")
        archive.writestr("__MACOSX/week.xml", PATENT)
        archive.writestr("week.xml", PATENT)
    for name in ("in", "in/*"):
        documents, said = read(name)
        assert documents == [("EP1A1", "Žito")]
        assert re.search(r"(?s)passed over.*README.md.*skipped.*scan.pdf.*passed over.*\.tif", said)


def test_a_gzip_cut_short_gives_what_it_holds_and_an_error(here):
    bulk = "".join(f'<?xml version="1.0"?>{PATENT}'.replace('"1"', f'"{n}"') for n in range(2000))
    Path("in").write_bytes(gzip.compress(bulk.encode())[:-20])
    documents, said = read("in")
    assert (len(documents) > 1000, "cut short" in said) == (True, True)
