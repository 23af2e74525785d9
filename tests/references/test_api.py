import json
from pathlib import Path

import pandas as pd
import pytest

from ensemble import references
from ensemble.common.errors import EnsembleError, EnsembleWarning

ITO, ROE = "Ito et al., Gene 12:34 (1999)", "Roe, Cell 5:6 (2000)"
WORKS = pd.DataFrame(
    [("ito", "Ito; Sato", 1999, "Gene", 12, 34), ("roe", "Roe", 2000, "Cell", 5, 6)],
    columns=["id", "authors", "year", "journal", "volume", "first_page"],
)
pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    references.build_index(WORKS, path := tmp_path_factory.mktemp("api") / "index")
    return path


def cited(rows):
    return [(row.get("doc"), row["match"]) for row in rows]


def test_one_string_gives_its_fields_and_those_of_any_others_in_it():
    found = references.parse(f"{ITO}; {ROE}")
    assert (found.authors, found.year, found.also_cites[0].journal) == (("Ito",), 1999, "Cell")
    assert json.loads(json.dumps(found.to_json())) == found.to_json()


def test_a_dataframe_goes_from_references_to_a_table_and_is_not_changed(index):
    frame = pd.DataFrame({"patent": [7, 8, 8], "npl": [ITO, ROE, None]})
    linked = references.link(frame, index, text_field="npl", id_field="patent")
    assert cited(linked) == [("7", "ito"), ("8", "roe"), ("8", None)]
    assert list(pd.DataFrame(linked)["status"]) == ["definite", "definite", "unparsed"]
    assert list(pd.DataFrame(references.summarise(linked).rows())["year"]) == [1999, 2000]
    assert list(frame) == ["patent", "npl"]


def test_to_json_is_what_the_commands_print(index, cli):
    Path("cited.txt").write_text(f"{ITO}\n{ROE}\n")
    linked = references.link("cited.txt", index)
    printed = cli("refs", "link", "cited.txt", "--index", index).stdout
    assert linked.to_json() == {"rows": list(map(json.loads, printed.splitlines()))}
    linked.save("linked.jsonl")
    summary = json.loads(cli("refs", "summary", "linked.jsonl", "--json").stdout)
    assert references.summarise(linked).to_json() == summary


def test_results_show_as_tables_with_their_text_escaped(index):
    linked = references.link([f"<script>{ITO}"], index)
    for result in (linked, references.parse(ITO), references.summarise(linked)):
        assert "<table>" in result._repr_html_()
    assert "&lt;script&gt;" in linked._repr_html_()


def test_lazy_rows_are_made_once(index):
    linked = references.link([ITO], index, lazy=True)
    assert cited(linked) == [(None, "ito")]
    with pytest.raises(EnsembleError, match="used up"):
        linked.save("linked.jsonl")
    assert not Path("linked.jsonl").exists()


TABLES = {
    "g_other_reference.tsv": (
        f'"patent_id"\t"other_reference_text"\n"07"\t"{ITO}"\n"8"\t"{ROE}"\n',
        (),
    ),
    "a.csv": (f'DOC;Text\n07;"{ITO}"\n8;{ROE}\n', ()),
    "b.csv": (f'pn,npl\n07,"{ITO}"\n8,"{ROE}"\n', ("--text-field", "npl", "--id-field", "pn")),
    "c.jsonl": (
        f'{{"id": {{"n": "07"}}, "cites": [{{"npl": "{ITO}"}}]}}\n'
        f'{{"id": {{"n": 8}}, "cites": [{{"npl": "{ROE}"}}]}}\n',
        ("--text-field", "cites.npl", "--id-field", "id.n"),
    ),
    "d.parquet": ("", ()),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_has_a_reference_and_its_patent_in_each_row(name, index, cli):
    content, flags = TABLES[name]
    if content:
        Path(name).write_text(content)
    else:
        pd.DataFrame({"patent_id": ["07", "8"], "text": [ITO, ROE]}).to_parquet(name)
    printed = cli("refs", "link", name, "--index", index, *flags).stdout
    assert cited(map(json.loads, printed.splitlines())) == [("07", "ito"), ("8", "roe")]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (f"pn\tnpl\n7\t{ITO}\n", (), "this table has no column 'text'"),
        (f"doc\ttext\n7\t{ITO}\n", ("--id-field", "pn"), "cited:2: this row has no 'pn'"),
        (f"{ITO}\n", ("--text-field", "npl"), "has no field 'npl'"),
        (f"<?xml version='1.0'?><a>{ITO}</a>", (), "this is XML or HTML"),
    ],
)
def test_what_is_not_plain_text_is_never_read_as_it(content, flags, message, cli):
    Path("cited").write_text(content)
    assert message in cli("refs", "parse", "cited", *flags, status=1).stderr


ROES_PAPER = {"authors": "Roe", "year": 2000, "journal": "Cell", "volume": 5, "first_page": 6}


@pytest.mark.parametrize("column", ["text", "Reference", "cited_ref"])
@pytest.mark.parametrize("ending", [".csv", ".parquet", ".json"])
def test_the_citing_papers_own_fields_are_kept_and_are_not_the_references(column, ending, index):
    texts = ["", ITO, "personal communication", "Roe, Cell 5:77 (2000)", "U.S. Pat. No. 5,223,409"]
    references.References(ROES_PAPER | {column: text} for text in texts).save(f"cited{ending}")
    with pytest.warns(EnsembleWarning) as warned:
        linked = references.link(f"cited{ending}", index)
    assert "'year' as 'input_year'" in str(warned[-1].message)
    assert [row["match"] for row in linked] == [None, "ito", None, None, None]
    assert {(row["input_authors"], int(row["input_year"])) for row in linked} == {("Roe", 2000)}


@pytest.mark.parametrize(
    "beside",
    [
        {},
        {"text": None},
        {"citation": 3},
        {"text": "Roe, 2000"},
        {"reference": "Roe X 5 6 2000"},
        {"source": "Cell 5:77 (2000), in print"},
        {"abstract": "We study toads, as we did in 1999, in 12 ponds."},
    ],
)
def test_another_parsers_fields_are_linked_as_they_are(beside, index):
    (row,) = references.link([ROES_PAPER | beside], index)
    assert (row["match"], {name: row[name] for name in ROES_PAPER}) == ("roe", ROES_PAPER)


def test_a_column_of_references_is_known_under_any_name(index):
    with pytest.warns(EnsembleWarning) as warned:
        (row,) = references.link([ROES_PAPER | {"entry": ITO}], index)
    assert row["match"] == "ito"
    assert "references in 'entry'" in str(warned[0].message)


def test_our_own_fields_may_be_corrected_by_hand_and_are_replaced_by_parsing_again(index):
    corrected = [references.parse([ITO])[0] | ROES_PAPER]
    assert references.link(corrected, index)[0]["match"] == "roe"
    assert list(references.parse(corrected)) == list(references.parse([ITO]))


def test_no_column_of_the_users_is_overwritten(index):
    mine = {"title": "A trap", "kind": "B2", "status": "granted", "doc": "a.pdf", "text": "We..."}
    row = {"input_title": "taken", "pn": 7, "npl": ITO, **mine}
    with pytest.warns(EnsembleWarning, match="keeping 'title' as 'input_input_title', 'kind' as"):
        parsed = references.parse([row], text_field="npl", id_field="pn")
    with pytest.warns(EnsembleWarning, match="keeping 'status' as 'input_status'$"):
        (linked,) = references.link(references.link(parsed, index), index)
    kept = {name[6:]: value for name, value in linked.items() if name.startswith("input_")}
    assert kept == mine | {"title": "taken", "input_title": "A trap"}
    assert (linked["doc"], linked["title"], linked["match"]) == ("7", None, "ito")


def test_a_guessed_column_is_named():
    with pytest.warns(EnsembleWarning, match="reading the references in 'Citation'"):
        assert references.parse([{"Citation": ITO}])[0]["year"] == 1999


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: references.parse(3), "`references`: cannot read int"),
        (lambda index: references.parse([ITO, 3]), r"`references`\[1\]"),
        (lambda index: references.parse("absent.jsonl"), "no such file"),
        (lambda index: references.link([ITO], None), "`index` must be a path"),
        (lambda index: references.link([ITO], "absent"), "no such index"),
        (lambda index: references.link([ITO], index, years="2010-1980"), "`years`"),
        (lambda index: references.link([ITO], index, jobs=0), "`jobs`"),
        (lambda index: references.build_index([], "new"), "nothing to index"),
        (lambda index: references.build_index(WORKS, "new", memory_limit="'"), "`memory_limit`"),
        (lambda index: references.summarise(references.parse([ITO])), "has no 'status'"),
        (lambda index: references.summarise([]).rows("work"), "`by`"),
        (lambda index: references.link([ITO], index).save(index), "would overwrite"),
    ],
)
def test_a_wrong_argument_is_named(call, message, index):
    with pytest.raises(EnsembleError, match=message):
        call(index)


AWKWARD = [
    {"doc": "07", "text": f"- {ITO}; {ROE}", "mine": 1, "notes": {"by": "=me"}},
    {"doc": "07", "text": "Ito et al., supra", "mine": "one", "tags": ["a", "b"]},
    {"doc": "07", "text": 'O\'Neil and Müller, "A, b; c", Gene\n9:9 (1971)', "big": 2**70},
    {"doc": "8", "text": "Ito et al., Gene", "start": 0, "end": 16, "weight": 1},
    {"doc": "8", "text": "12:34 (1999)", "start": 17, "end": 29, "weight": 0.5},
    {"doc": None, "text": ""},
]
ENDINGS = [".csv", ".tsv", ".parquet", ".json", ".csv.gz", ".tsv.bz2", ".json.xz", ".jsonl.zst"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_gives_the_next_command_what_json_lines_does(ending, index, cli):
    def outcome(ending):
        cli("refs", "parse", "cited.jsonl", "-o", f"parsed{ending}")
        flags = "--index", index, "--years", "1990-2010"
        cli("refs", "link", f"parsed{ending}", *flags, "-o", f"linked{ending}")
        rows = references.link(f"linked{ending}", index).to_json()["rows"]
        for row in rows:
            for name in ("mine", "notes", "tags", "big", "weight", "start", "end"):
                row.pop(name, None)
        summary = references.summarise(f"linked{ending}")
        return rows, summary.to_json(), list(summary.rows()), list(summary.rows("patent"))

    Path("cited.jsonl").write_text("\n".join(map(json.dumps, AWKWARD)))
    expected = outcome(".jsonl")
    assert [row["match"] for row in expected[0]] == ["ito", "ito", None, "ito", "ito", None]
    assert outcome(ending) == expected


def test_a_table_keeps_the_fields_that_only_some_rows_have(index):
    linked = references.link(AWKWARD, index)
    linked.save("linked.parquet")
    linked.save("linked.csv")
    table, text = pd.read_parquet("linked.parquet"), pd.read_csv("linked.csv", dtype=str)
    assert set(table) == set(text) == {name for row in linked for name in row}
    assert (list(table.authors[2]), list(table.tags[1])) == (["O'Neil", "Müller"], ["a", "b"])
    assert (list(table.mine[:2]), list(table.weight[3:5])) == (["1", "one"], [1, 0.5])
    for each in (table, text):
        assert json.loads(each.also_cites[0])[0]["match"] == "roe"
        assert json.loads(each.record[0])["authors"] == ["Ito", "Sato"]
        assert (json.loads(each.notes[0]), each.big[2]) == ({"by": "=me"}, str(2**70))
    assert text.text[0].startswith("'- Ito")


def test_fragments_are_joined_when_their_offsets_come_from_csv():
    pd.DataFrame(AWKWARD[3:5]).to_csv("cited.csv", index=False)
    assert [row["joined"] for row in references.parse("cited.csv")] == [True, True]


def test_a_tab_and_a_line_break_in_one_text_leave_it_one_row_of_tsv(index):
    references.parse(["Ito et al.,\tGene\n12:34 (1999)", ROE]).save("parsed.tsv")
    assert cited(references.link("parsed.tsv", index)) == [(None, "ito"), (None, "roe")]


@pytest.mark.parametrize("ending", ENDINGS)
def test_no_rows_are_saved_as_a_file_with_none(ending, index):
    references.link([], index).save(f"linked{ending}")
    assert references.summarise(f"linked{ending}").to_json()["files"][0]["patents"] == 0


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet.gz"])
@pytest.mark.parametrize("command", ["parse", "link", "summary", "index"])
def test_an_ending_that_cannot_be_written_is_refused_before_the_input_is_read(command, name, cli):
    Path("damaged.jsonl").write_text("{")
    flags = ["--index", "absent"] if command == "link" else []
    stderr = cli("refs", command, "damaged.jsonl", *flags, "-o", name, status=1).stderr
    assert stderr.startswith(f"error: {name}: ")
    assert not Path(name).exists()


def test_a_markdown_fence_around_a_table_is_no_row(tmp_path):
    (path := tmp_path / "cited.csv").write_text("```csv\ntext,doc\nIto Gene 1:2 (1999),7\n```\n")
    assert [row["doc"] for row in references.parse(path)] == ["7"]
