"""The one text opener, and the JSON and CSV readers on it."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import tracemalloc
from pathlib import Path

import pytest
from support import quietly

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.storage.csv_stream import csv_records, csv_rows, guess_delimiter
from ensemble.storage.exports import export
from ensemble.storage.json_stream import json_values
from ensemble.storage.output import compressed
from ensemble.storage.text import TextStream, decompressed, read_text, text_streams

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


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("before", range(2**16 - 3, 2**16 + 1))
def test_the_first_accent_may_end_a_block(before, encoding):
    text = "a" * before + "€é\n"
    with quietly():
        assert decoded(text.encode(encoding)) == text


@pytest.mark.parametrize("opening", ["BZh", "BZh9", "ID3", "RIFF", "OggS", "OTTO", "MZ", "BM"])
def test_text_that_opens_like_a_binary_file(opening):
    assert decoded(f"{opening} O\nJaén O\n".encode()) == f"{opening} O\nJaén O\n"


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst"])
def test_a_compression_is_known_by_content_and_not_by_name(tmp_path, ending):
    content = compressed(LONG.encode(), Path(f"x.{ending}"))
    assert decompressed(content) == decompressed(LONG.encode()) == LONG.encode()
    assert decoded(compressed(b"", Path(f"x.{ending}"))) == ""
    for name, stored in {"in": content, "in.xz": content, f"in.{ending}": LONG.encode()}.items():
        (tmp_path / name).write_bytes(stored)
        assert read_text(tmp_path / name).content == LONG
    for damaged in (content[:-9], content[:20] + b"?" * 9 + content[29:-1]):
        with pytest.raises(EnsembleError, match="damaged or cut short"):
            decoded(damaged)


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


def in_blocks(text, size):
    """A stream whose head is the first line, and whose other blocks have this size."""
    stream, cut = TextStream.of("", "in"), text.index("\n") + 1
    stream._unread = iter([text[:cut], *(text[n : n + size] for n in range(cut, len(text), size))])
    return stream


@pytest.mark.parametrize("size", [1, 2, 3, 7, 50, 10**6])
def test_an_array_is_read_the_same_wherever_its_blocks_end(size):
    rows = [{"text": "é😀\\" * n, "score": 1.5e-7, "ok": None} for n in range(20)] + [123456.75] * 9
    text = "[\r\n" + ", // A note, with a ].\r\n".join(map(json.dumps, rows)) + "\r\n]"
    assert list(json_values(in_blocks(text, size))) == list(enumerate(rows, start=2))
    with pytest.raises(EnsembleError, match="in:30: this is not JSON: the array is cut short"):
        list(json_values(in_blocks(text[:-1], size)))
    with pytest.raises(
        EnsembleError, match="in:2: this is not JSON: Expecting value at column 407"
    ):
        list(json_values(in_blocks("[\n" + "{}, " * 100 + '{"a": oops}' + ", {}" * 99, size)))


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_of_any_size_is_read_in_constant_memory(indent):
    content = json.dumps([{"text": "a" * 1000}] * 8000, indent=indent).encode()
    stream = TextStream("in", io.BytesIO(content), None)
    tracemalloc.start()
    count = sum(1 for _ in json_values(stream))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 8000
    assert peak < len(content) / 8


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
