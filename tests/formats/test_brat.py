from pathlib import Path

import pytest

from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.formats import read, without_companions
from ensemble.formats.base import ReadOptions
from ensemble.storage.paths import expand


@pytest.fixture
def brat(load, shown):
    def brat(text, *lines, **options):
        Path("in.txt").write_bytes(text.encode())
        return shown(load("\n".join(lines), "in.ann", **options))

    return brat


def test_only_entities_count_and_their_edges_split_tokens(brat):
    lines = ["T1\tX 2 6\tFaro", "R1\tIn Arg1:T1 Arg2:T1", "A1\tSure T1", "#1\tNotes T1\tok"]
    assert brat("exFaros won", *lines, "T2\tY 8 11\twon") == "ex Faro/B-X s won/B-Y"


def test_overlapping_spans_are_kept_and_repeats_are_not(load):
    Path("in.txt").write_text("a b c")
    lines = ["T1\tX 0 1\ta", "T2\tY 2 5\tb c", "T3\tZ 0 3\ta b", "T4\tZ 0 3\ta b"]
    labels = load("\n".join(lines), "in.ann").tagged()
    assert labels.spans() == [(0, 2, "Z"), (0, 1, "X"), (1, 3, "Y")]


def test_a_discontinuous_span_is_a_span_for_each_part(brat):
    with pytest.warns(EnsembleWarning, match="1 discontinuous span"):
        assert brat("a b c", "T1\tX 0 1;4 5\ta c") == "a/B-X b c/B-X"
    assert brat("a\nb c", "T1\tX 0 1;2 3\ta b") == "a/B-X b/I-X c"


@pytest.mark.parametrize(
    ("text", "start"),
    [("a\r\nFaro", 2), ("a\nFaro", 3), ("\ufeffa Faro", 3), ("😀 Faro", 3), ("é Faro", 3)],
)
def test_quotes_show_what_the_offsets_count(brat, text, start):
    with pytest.warns(EnsembleWarning, match="read the offsets as"):
        assert brat(text, f"T1\tX {start} {start + 4}\tFaro")[1:] == " Faro/B-X"


def test_a_folder_s_files_share_one_note(here):
    for name in "abc":
        Path(f"{name}.txt").write_bytes(b"a\r\nFaro")
        Path(f"{name}.ann").write_text(f"T1\tX {'3 7' if name == 'a' else '2 6'}\tFaro")
    with pytest.warns(EnsembleWarning, match="in b.txt, .*CRLF.*likewise in 1 other file") as said:
        assert len(read(".", ReadOptions()).tagged()) == 3
    assert len(said) == 1


@pytest.mark.parametrize("line", ["T2\tX 0 1\tz", "T2\tX 2 99\tc", "T2\tX two"])
def test_a_bad_line(brat, line):
    with pytest.raises(EnsembleError, match=r"in\.ann:2: "):
        brat("a b", "T1\tX 0 1\ta", line)
    with pytest.warns(EnsembleWarning, match="skipped 1 bad row"):
        assert brat("a b", "T1\tX 0 1\ta", line, skip_bad_rows=True) == "a/B-X b"


def test_skipping_loses_no_span_whose_quote_is_in_the_text(brat):
    with pytest.warns(EnsembleWarning, match="moved 1 span"):
        assert brat("b a b", "T1\tX 3 99\tb", skip_bad_rows=True) == "b a b/B-X"


@pytest.mark.parametrize("source", ["set", "set/*", "set/*.ann", "set/*.txt", "**/*.ann"])
def test_a_folder_or_a_glob(here, shown, source):
    files = {"a.txt": "one", "a.ann": "T1\tX 0 3\tone", "b.txt": "two", "b.ann": ""}
    Path("set").mkdir()
    for name, content in (files | {"annotation.conf": "[entities]", "README.txt": "Hi"}).items():
        Path("set", name).write_text(content)
    reading = read(source, ReadOptions())
    assert shown(reading) == "one/B-X | two"
    assert [document.id for document in reading.corpus.documents] == ["a", "b"]


def test_a_named_file_is_never_dropped_in_silence(here):
    data = [Path(name) for name in ("a.conll", "license.conll", "high.conf", "b.ann")]
    assert without_companions([*data, Path("a.probabilities")]) == data
    with pytest.warns(EnsembleWarning, match="label.json: passed over"):
        assert without_companions([*data, Path("label.json")]) == data
    assert without_companions(expand("README")) == [Path("README")]
