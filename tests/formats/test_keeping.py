"""Output keeps what came in: ids, text, offsets, empty records, other fields and levels."""

import itertools
import json
from pathlib import Path

import pytest

import ensemble

TEXT = "Ana  Berg (Acme), Lima."
COLUMNS = "Ana B-PER\nBerg I-PER\n( O\nAcme O\n), O\nLima B-LOC\n. O\n"
LEVELS = "Uni\tNN\tB-ORG\tO\nof\tIN\tI-ORG\tO\nAyr\tNN\tI-ORG\tB-LOC\n\n"


def lines(path):
    return list(map(json.loads, Path(path).read_text().splitlines()))


def save(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def test_neither_gold_nor_the_order_of_files_changes_the_records(here):
    empty, lima = {"id": 6, "text": "", "ents": []}, [18, 22, "LOC"]
    save("a.jsonl", [empty, {"id": 7, "text": TEXT, "ents": [lima], "model": "a", "lang": "es"}])
    save("b.jsonl", [{"id": 7, "text": TEXT, "ents": [lima], "model": "b", "year": 1999}])
    Path("c.conll").write_text(COLUMNS)
    Path("gold.conll").write_text(COLUMNS.replace("),", ") O\n,"))
    written = set()
    for files in itertools.permutations(["a.jsonl", "b.jsonl", "c.conll"]):
        for gold in (None, "gold.conll"):
            merged = ensemble.project(files, k=2, gold=gold)
            assert merged.corpus.tokens == COLUMNS.split()[::2]
            ensemble.write(merged, "out.jsonl")
            written.add(Path("out.jsonl").read_text())
    first, second = lines("out.jsonl")
    assert (len(written), first) == (1, {"id": 6, "text": "", "spans": []})
    del second["tokens"], second["sents"]
    spans = [{"start": 18, "end": 22, "label": "LOC"}]
    assert second == {"id": 7, "lang": "es", "year": 1999, "text": TEXT, "spans": spans}


@pytest.mark.parametrize(
    "records",
    [
        [
            {"id": "a", "n": 1, "text": "Ayr", "spans": [{"start": 0, "end": 3, "label": "X"}]},
            {"id": "b", "text": " ", "spans": []},
            {"id": "c", "meta": {"k": [1]}, "text": "Done.", "spans": []},
            {"id": "d", "text": "", "spans": []},
        ],
        [
            {"id": 1, "tokens": [], "ner_tags": []},
            {"id": 2, "pos": ["NN"], "tokens": ["Ayr"], "ner_tags": ["B-X"]},
            {"id": 3, "tokens": [], "ner_tags": []},
        ],
    ],
)
def test_records_come_back_as_they_were(here, records):
    save("in.jsonl", records)
    ensemble.convert("in.jsonl", "out.jsonl")
    assert lines("out.jsonl") == records


def test_a_scheme_asks_for_tags(here):
    ensemble.convert([{"text": "Ayr", "spans": [[0, 3, "X"]]}], "out.jsonl", scheme="BIOES")
    assert lines("out.jsonl") == [{"tokens": ["Ayr"], "ner_tags": ["S-X"]}]


def test_columns_are_read_and_written_as_levels(here, cli):
    Path("in.tsv").write_text(LEVELS)
    both = ["--tag-column", 3, "--tag-column", 4]
    assert cli("convert", "in.tsv", *both).stdout == LEVELS
    labels = ensemble.read("in.tsv", tag_column=[3, 4])
    assert (labels.spans(), labels.corpus.columns) == (
        [(0, 3, "ORG"), (2, 3, "LOC")],
        (["NN", "IN", "NN"],),
    )
    ensemble.write(labels, "out.csv", levels=2)
    assert ensemble.read("out.csv", tag_column=["tag", "tag2"]).spans() == labels.spans()
    assert "left out 1 overlapping span" in cli("convert", "in.tsv", *both, "--levels", 1).stderr
    changed = ensemble.Annotation.from_spans(labels.corpus, [(0, 3, "ORG"), (0, 1, "X")])
    ensemble.write(changed, "same.tsv", like="in.tsv", tag_column=[3, 4])
    expected = LEVELS.replace("B-LOC", "O").replace("B-ORG\tO", "B-ORG\tB-X")
    assert Path("same.tsv").read_text() == expected


@pytest.mark.parametrize("repeats", [1, 6])
def test_one_column_is_the_outer_however_few_its_entities(here, repeats):
    Path("in.tsv").write_text(LEVELS * repeats)
    with pytest.warns(ensemble.EnsembleWarning, match="from column 3, and not from 4"):
        assert ensemble.read("in.tsv").types == ("ORG",)


def test_fields_that_could_have_been_the_label_are_kept_when_they_are_not(here):
    span = {"start": 0, "end": 3, "label": "LOC", "type": "NAM", "name": "Ayrshire", "value": "GB"}
    record = {"id": 1, "text": "Ayr votes", "spans": [span], "label": "news"}
    Path("in.jsonl").write_text(json.dumps(record))
    ensemble.convert("in.jsonl", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text()) == record
    with pytest.warns(ensemble.EnsembleWarning, match="'label', 'type', 'name'"):
        ensemble.convert("in.jsonl", "out.conll")


def test_pubtator_s_relation_goes_with_the_last_mention_of_its_concept(here):
    mentions = ["7\t0\t3\tTin\tX\tD1", "7\t4\t7\ttin\tX\tD1|D2", "7\t8\t11\tflu\tY\tD3"]
    lines = ["7|t|Tin tin flu", "7|a|So.", *mentions, "7\tCID\tD1\tD3", "7\tCID\tD2\tD3"]
    Path("in.txt").write_text("\n".join([*lines, ""]))
    labels = ensemble.Annotation.from_spans(
        ensemble.read("in.txt").corpus, [(0, 1, "X"), (2, 3, "Y")]
    )
    with pytest.warns(ensemble.EnsembleWarning, match="removed 1 of its relations"):
        ensemble.write(labels, "out.txt", like="in.txt")
    assert Path("out.txt").read_text().splitlines() == [*lines[:3], *lines[4:6]]


@pytest.mark.parametrize("opening", ["# newdoc id = {}\n", "-DOCSTART-\tO\n\n# name = {}\n"])
def test_columns_keep_their_comments_and_ids(here, cli, opening):
    document = opening + "# text = #1 Ayr\n#1\tO\n# odd = yes\nAyr\tB-LOC\n\n"
    text = document.format("a") + document.format("b") + "# The end.\n"
    Path("in.conll").write_text(text)
    done = cli("convert", "in.conll", "--scheme", "BIOES")
    assert (done.stdout, done.stderr) == (text.replace("B-", "S-"), "")


def test_comments_stay_in_place_across_files_and_levels(here):
    Path("in").mkdir()
    for name in "ab":
        Path(f"in/{name}.tsv").write_text(f"# newdoc id = {name}\n# by = me\n{LEVELS}")
    ensemble.convert("in", "out.conll", tag_column=[3, 4])
    assert Path("out.conll").read_text() == "".join(
        map(Path.read_text, sorted(Path("in").glob("*")))
    )


def test_merged_levels_are_written_as_levels(here, cli):
    files, text = ["a.tsv", "b.tsv"], LEVELS.replace("\tNN", "").replace("\tIN", "")
    for name in files:
        Path(name).write_text(text)
    for format in ("columns", "same"):
        flags = ["--tag-column", 2, "--tag-column", 3, "--output-format", format]
        assert cli("project", *files, *flags).stdout == text


def test_an_empty_record_that_only_a_smaller_file_has_is_kept(here):
    one, two = ({"id": n, "text": text, "spans": []} for n, text in enumerate(["Ayr", "Lima"]))
    empty = {"id": 9, "text": "", "spans": []}
    ensemble.write(ensemble.project([[one, two], [empty, one]]), "out.jsonl")
    assert lines("out.jsonl") == [one, two, empty]


def test_merged_columns_keep_the_comments_that_name_their_documents(here, cli):
    one, two = "# newdoc id = a\nAyr\tB-LOC\n\n", "# document_id = b\nAnn\tB-PER\n\n"
    Path("a.conll").write_text(one + two)
    Path("b.conll").write_text(two + one)
    assert cli("project", "a.conll", "b.conll").stdout == one + two
