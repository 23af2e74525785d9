import gzip
import json
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.extraction.documents import RawDocument
from ensemble.extraction.passages import cut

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
        ":2: has no 'text'",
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
