"""The one text opener, and the JSON and CSV readers on it."""

import bz2
import gzip
import io
import json
import lzma
import tarfile

import pytest
from support import quietly

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.storage import json_stream
from ensemble.storage.csv_stream import csv_records, csv_rows, guess_delimiter
from ensemble.storage.exports import export
from ensemble.storage.json_stream import json_values
from ensemble.storage.text import TextStream, read_text, text_streams

LONG = "plain ASCII\n" * 6000  # More than a block.


def decoded(content):
    return "".join(TextStream("in", io.BytesIO(content), None, verbatim=True).blocks())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", ["é", "± O\n§ O\n½ O\n", "Jaén\n", "Ñ B\r\n€ I\r\n", "µ\r"])
def test_short_texts_that_look_like_no_language(text, encoding):
    with quietly():
        assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_a_character_across_two_blocks(shift, encoding):
    text = "A first line\n" * 20 + "a" * shift + "北京 😀" * 9000
    assert decoded(text.encode(encoding)) == text


def test_the_guess_waits_for_the_first_byte_that_is_not_ascii():
    assert decoded(f"{LONG}Jaén\n".encode()) == f"{LONG}Jaén\n"
    with pytest.warns(EnsembleWarning, match="in:6001: not UTF-8, so read as Windows-1252"):
        assert decoded(f"{LONG}Jaén\n".encode("cp1252")) == f"{LONG}Jaén\n"
    with pytest.raises(EnsembleError, match="in:6002: the bytes here are not UTF-8"):
        decoded(f"é\n{LONG}".encode() + b"\xe9\n")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_the_members_of_a_tar(tmp_path, pack):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for name, content in {"./a.gz": gzip.compress(b"one"), "._b": b"", "b": b"two"}.items():
            (entry := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    (path := tmp_path / "in").write_bytes(pack(buffer.getvalue()))
    members = [(stream.name, stream.head) for stream in text_streams(path)]
    assert members == [(f"{path}/a.gz", "one"), (f"{path}/b", "two")]
    with pytest.raises(EnsembleError, match="holds several files"):
        read_text(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\x80\x04\x95", "pickle"), (b"\x89PNG\r\n", "image"), (bytes(range(256)), "binary")],
)
def test_binary_files_are_refused_by_name(content, message):
    with pytest.raises(EnsembleError, match=message):
        decoded(content)


def values(text):
    return list(json_values(TextStream.of(text, "in")))


def test_a_bad_line_of_json_comes_in_its_place():
    one, bad, pair = values('// a\n{"a": NaN},\n{"a"\n\n["\\ud83d \\ud83d\\ude00", {}]\n')
    assert (one, pair) == ((2, {"a": None}), (5, ["\ufffd 😀", {}]))
    assert bad[1].cause.startswith("in:3: this is not JSON")


@pytest.mark.parametrize("held", [0, 10**6])
@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_of_any_size(monkeypatch, held, indent):
    monkeypatch.setattr(json_stream, "MOST_CHARACTERS_HELD", held)
    records = [{"text": "é" * 100, "score": 0.5, "id": number} for number in range(200)]
    text = json.dumps(records, indent=indent)
    assert [value for _, value in values(text)] == records
    with pytest.raises(EnsembleError, match=r"in:\d+: this is not JSON"):
        values(text[:-1])


def test_tabbed_cells_are_quoted_only_where_the_quotes_fit():
    text = '"a"\t"b\n""c"""\n"Smart" glass\tx\n"one\ty\n5"\tz\n'
    assert list(csv_rows(TextStream.of(text, "in"), "\t")) == [
        (1, ["a", 'b\n"c"']),
        (3, ['"Smart" glass', "x"]),
        (4, ['"one', "y"]),
        (5, ['5"', "z"]),
    ]


def test_records_below_a_header():
    text = 'Export, of May\n"id";"text"\n1;a, b\nid;text\n2\n3;c;d\n'
    *good, (_, bad) = csv_records(TextStream.of(text, "in"), lambda cells: "id" in cells)
    assert good == [(3, {"id": "1", "text": "a, b"}), (5, {"id": "2"})]
    assert bad.cause == "in:6: expected 2 cells, found 3"
    assert csv_records(TextStream.of(text, "in"), lambda cells: "doi" in cells) is None
    assert (guess_delimiter(text), guess_delimiter("a\nb\n")) == (";", None)


@pytest.mark.parametrize("format", ["markdown", "latex", "csv"])
def test_control_characters_reach_no_table(format):
    table = export(["name", "F1"], [["a\x1b[2J\0b\u202e\r", 1.5]], format)
    assert table.replace("\n", "").isprintable()
