import csv
import json
from pathlib import Path

import duckdb
import pytest

from ensemble import references
from ensemble.references import linking
from ensemble.references.linking.journals import JournalMatcher


def work(id, authors, year, journal, volume, first_page, **more):
    fields = {"year": year, "journal": journal, "volume": volume, "first_page": first_page}
    return {"id": id, "authors": authors.split(), **fields, **more}


WORKS = [
    work("mfold", "Zuker", 2003, "Nucleic Acids Research", "31", "3406", doi="10.1093/nar/gkg595"),
    work("one", "Müller Ito", 1999, "Gene", "12", "34", title="=1+1 and other sums"),
    work("two", "Müller Ito", 1999, "Gene", "12", "90"),
    work("letter", "Sato", 1975, "The Lancet", "1", "5", title="On cats"),
    work("reply", "Sato Abe", 1975, "The Lancet", "1", "5", title="On dogs"),
    work("angew", "Wang", 2010, "Angewandte Chemie International Edition", "5", "1"),
]


def write(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


@pytest.fixture
def index(cli, here):
    cli("refs", "index", write("works.jsonl", WORKS), "-o", "index.duckdb")


def linked(cli, *texts, options=()):
    rows = write("rows.jsonl", ({"text": text} for text in texts))
    result = cli("refs", "link", rows, "--index", "index.duckdb", *options)
    return list(map(json.loads, result.stdout.splitlines()))


def test_a_match_is_definite_only_when_one_record_fits_and_nothing_strong_contradicts(cli, index):
    expected = {
        "Zuker , Nuc . Acids Res . 31 : 3406 - 15 ( 2003 )": ("definite", "mfold"),
        "Zucker, NAR 31:3406 (2003)": ("definite", "mfold"),
        "Nucl. Acids Res. 31:3406 (2003)": ("definite", "mfold"),
        "Zuker, Nucleic Acids Res. 31:3406 (2004)": ("definite", "mfold"),
        "doi:10.1093/NAR/gkg595": ("definite", "mfold"),
        "Muller et al., Gene 12:90 (1999)": ("definite", "two"),
        "Muller et al., Gene 12:55 (1999)": ("not_found", None),
        "Muller et al., Gene 12 (1999)": ("ambiguous", None),
        "Muller et al., Gene 12:34 (1989)": ("not_found", None),
        "Brown et al., Gene 12:34 (1999)": ("not_found", None),
        "Wang, Virology 5:1 (2010)": ("not_found", None),
        "Zuker, Nucleic Acids Res. (2003)": ("ambiguous", None),
        "Sato, Lancet 1:5 (1975)": ("ambiguous", None),
        "U.S. Pat. No. 5,223,409": ("unparsed", None),
        "'); DROP TABLE records; --": ("unparsed", None),
    }
    rows = linked(cli, *expected)
    assert {row["text"]: (row["status"], row["match"]) for row in rows} == expected
    assert rows[0]["matched_fields"] == ["first_author", "year", "journal", "volume", "first_page"]
    assert rows[7]["candidates"] == ["one", "two"]


@pytest.mark.parametrize(
    ("short", "full", "same"),
    [
        ("Proc. Natl. Acad. Sci. USA", "Proceedings of the National Academy of Sciences", True),
        (
            "PNAS",
            "Proceedings of the National Academy of Sciences of the United States of America",
            True,
        ),
        ("J. Biol. Chem.", "The Journal of Biological Chemistry", True),
        ("Science", "Science (New York, N.Y.)", True),
        ("Genes Dev", "GENES & DEVELOPMENT", True),
        ("Nature", "Nature Genetics", False),
        ("Phys. Rev. B", "Physical Review A", False),
        ("J. Virol.", "Journal of Immunology", False),
    ],
)
def test_abbreviations_match_their_titles_without_a_list(short, full, same):
    assert JournalMatcher().are_same(short, full) == JournalMatcher().are_same(full, short) == same


def test_a_list_adds_what_no_rule_could_tell(cli, index):
    text = "Wang, Intl. Angew. 5:1 (2010)"
    assert linked(cli, text)[0]["match"] is None
    Path("list.csv").write_text('"Angewandte Chemie International Edition","Intl Angew"\n')
    cli("refs", "index", "--journals", "list.csv", "-o", "index.duckdb")
    assert linked(cli, text)[0]["match"] == "angew"


def test_a_work_from_two_sources_is_merged_under_its_first_id(cli, index):
    more = [
        {"id": "by-doi", "doi": "https://doi.org/10.1093/NAR/gkg595", "pmid": "7"},
        work("by-pmid", "Zuker", 2003, "NAR", "31", "e9", pmid="7"),
        work("by-place", "Mueller-Müller", 1999, "GENE", "12", "90", doi="10.1000/2"),
        work("new", "Roe", 2000, "Cell", "1", "2"),
    ]
    counts = cli(
        "refs", "index", "works.jsonl", write("more.jsonl", more), "-o", "index.duckdb", "--json"
    )
    assert json.loads(counts.stdout) == {
        "added": 4,
        "records": 10,
        "works": 7,
        "journal_abbreviations": 0,
        "deleted": 0,
        "files_skipped": 1,
        "passed_over": [],
    }
    rows = linked(cli, "Zuker, NAR 31:e9 (2003)", "doi:10.1000/2", "Roe, Cell 1:2 (2000)")
    assert [row["match"] for row in rows] == ["mfold", "two", "new"]


def test_a_bad_file_leaves_an_index_as_it_was_and_makes_no_new_one(cli, index):
    write("bad.jsonl", [work("new", "Roe", 2000, "Cell", "1", "2")] * 3 + [{"year": 1999}])
    for name in ("index.duckdb", "other.duckdb"):
        assert "bad.jsonl:4" in cli("refs", "index", "bad.jsonl", "-o", name, status=1).stderr
    assert linked(cli, "Roe, Cell 1:2 (2000)")[0]["match"] is None
    assert {path.name for path in Path().iterdir()} == {
        "index.duckdb",
        "works.jsonl",
        "bad.jsonl",
        "rows.jsonl",
    }


def test_other_files_and_later_formats_are_refused(cli, index):
    write("rows.jsonl", [{"text": "a"}])
    assert (
        "is not an index"
        in cli("refs", "index", "works.jsonl", "-o", "rows.jsonl", status=1).stderr
    )
    with duckdb.connect("index.duckdb") as connection:
        connection.execute("UPDATE format SET format_version = 99")
    refused = cli("refs", "link", "rows.jsonl", "--index", "index.duckdb", status=1)
    assert "format version 99" in refused.stderr


def test_fields_from_another_tool_are_used_and_a_patents_own_are_not(cli, index):
    rows = [
        {"text": "?", "authors": "Zuker", "year": 2003, "volume": 31, "first_page": 3406},
        {"text": "Zuker, NAR 31:3406 (2003)", "kind": "B2", "title": "A folding patent"},
    ]
    result = cli("refs", "link", write("rows.jsonl", rows), "--index", "index.duckdb")
    assert [json.loads(row)["match"] for row in result.stdout.splitlines()] == ["mfold"] * 2


def test_years_keep_every_row_and_link_those_in_focus(cli, index):
    texts = ("Zuker, NAR 31:3406 (2003)", "Muller, Gene 12:34 (1999)", "Zuker, NAR 31:3406")
    rows = linked(cli, *texts, options=("--years", "1980-2000"))
    assert [(r["in_years"], r["match"]) for r in rows] == [
        (False, None),
        (True, "one"),
        (False, None),
    ]


@pytest.fixture
def cited(cli, index):
    zuker, muller = "Zuker, NAR 31:3406 (2003)", "Muller, Gene 12:34 (1999)"
    rows = [("A", zuker, "text")] * 2 + [
        ("A", zuker, "front_page"),
        ("A", muller, "front_page"),
        ("B", muller, "text"),
        ("B", "Roe, Cell 1:2 (2000)", "text"),
    ]
    for name, chosen in (("all", rows), ("some", rows[:4])):
        write(
            "rows.jsonl", (dict(zip(("doc", "text", "source"), row, strict=True)) for row in chosen)
        )
        cli("refs", "link", "rows.jsonl", "--index", "index.duckdb", "-o", f"{name}.jsonl")


def test_the_summary_has_each_citation_once_with_the_overlap_marked(cli, cited):
    (totals,) = json.loads(cli("refs", "summary", "all.jsonl", "--json", "-o", "t.parquet").stdout)[
        "files"
    ]
    assert [
        totals[key] for key in ("publications", "citations", "in_text", "on_front_page", "both")
    ] == [2, 3, 2, 2, 1]
    assert totals["statuses"]["text"] == {
        "definite": 3,
        "ambiguous": 0,
        "not_found": 1,
        "unparsed": 0,
    }
    assert duckdb.sql(
        'SELECT doc, "match", "both", mentions, year FROM "t.parquet"'
    ).fetchall() == [
        ("A", "mfold", True, 3, 2003),
        ("A", "one", False, 1, 1999),
        ("B", "one", False, 1, 1999),
    ]
    cli("refs", "summary", "all.jsonl", "-o", "t.csv")
    assert (
        list(csv.DictReader(Path("t.csv").read_text("utf-8").splitlines()))[1]["title"]
        == "'=1+1 and other sums"
    )
    cli("refs", "summary", "all.jsonl", "--by", "patent", "-o", "t.jsonl")
    rows = map(json.loads, Path("t.jsonl").read_text().splitlines())
    assert [(r["doc"], r["publications"], r["not_found"]) for r in rows] == [
        ("A", 2, 0),
        ("B", 1, 1),
    ]


def test_several_files_are_compared(cli, cited):
    compared = json.loads(cli("refs", "summary", "all.jsonl", "some.jsonl", "--json").stdout)
    assert compared["comparison"] == [
        {"files": ["all", "some"], "citations": 1},
        {"files": ["all"], "citations": 1},
    ]
    assert "all, some" in cli("refs", "summary", "all.jsonl", "some.jsonl").stdout


TITLE = "A flexible strategy for aligning many sequences"
NAR = "Nucleic Acids Research"
PAPERS = [
    work("align", "Marlow Quist", 1997, NAR, "25", "4876", last_page="4882", title=TITLE),
    work("letter", "Marlow Quist", 1997, NAR, "25", "5209", last_page="5209", title="A reply"),
    work("next", "Marlow Quist", 1997, NAR, "25", "4886", last_page="4890", title=f"{TITLE}. II"),
    work("heart", "Okafor", 2006, "Journal of Thoracic and Cardiovascular Surgery", "132", "585"),
    work("brain", "Lindqvist", 1971, "Brain Research", "41", "199"),
]


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    references.build_index(PAPERS, path := tmp_path_factory.mktemp("papers") / "index")
    return path


def outcomes(rows):
    return [row["match"] or (row["status"], *row["candidates"]) for row in rows]


def test_one_wrong_number_is_forgiven_only_where_the_rest_is_overwhelming(papers):
    expected = {
        f"Marlow J, Quist T. {TITLE}. {NAR} 24:4876-4882 (1997)": "align",
        f"Marlow J, Quist T. {TITLE}. {NAR} 25:76 (1997)": "align",
        "Marlow and Quist, Nucleic Acids Res. 25:4876 (1979)": "align",
        "Marlow et al., Nucleic Acids Res. 25:4867-4882 (1997)": "align",
        "Marlow et al., Nucleic Acids Res. 26:4876 (1997)": ("not_found", "align"),
        "Marlow et al., Nucleic Acids Res. 26:4876-4882 (1979)": ("not_found",),
        # The first page is one paper's, and the last another's.
        "Marlow et al., Nucleic Acids Res. 25:4886-4882 (1997)": ("ambiguous", "next", "align"),
    }
    assert outcomes(references.link(list(expected), papers)) == list(expected.values())


def test_another_paper_by_the_same_authors_is_not_taken_for_a_slip(papers):
    absent = [
        f"Marlow J, Quist T. {TITLE}. III. {NAR} 25:4891-4899 (1997)",
        "Marlow and Quist, Nucleic Acids Res. 25:5201-5209 (1997)",
        "Marlow and Quist, Nucleic Acids Res. 25:4976 (1997)",
    ]
    assert [row["status"] for row in references.link(absent, papers)] == ["not_found"] * 3


def test_other_styles_link(papers):
    expected = {
        "Okafor ND, 2006, J THORAC CARDIOV SUR, V132, P585": "heart",
        "Lindqvist Brain Research 41: 199-215 (1971)": "brain",
        f"Marlow J, Quist T. {NAR} 25, 12 (1997), 4876-4882.": "align",
        "Marlow et al., Nucleic Acids Res., V. 25, p. 4876 (1997)": "align",
    }
    assert outcomes(references.link(list(expected), papers)) == list(expected.values())


def test_a_preprint_links_by_its_number_or_to_its_article_in_a_journal(tmp_path):
    preprint = {"id": "preprint", "doi": "https://doi.org/10.48550/arXiv.2103.04567"}
    references.build_index([preprint, PAPERS[0] | {"doi": "10.1000/1"}], index := tmp_path / "i")
    cited = [
        "Ito, arXiv:2103.04567",
        "Ito, arXiv:2103.04568",
        f"Marlow J. {TITLE}. q-bio/9701001, 1997",
    ]
    assert outcomes(references.link(cited, index)) == ["preprint", ("not_found",), "align"]


def test_a_crowd_of_candidates_is_ambiguous_and_a_page_still_finds_one(tmp_path):
    wangs = [work(f"w{n}", "Wang", 2015, "PLoS One", "10", f"e{n}") for n in range(1, 300)]
    references.build_index(wangs, index := tmp_path / "index")
    vague, exact = references.link(
        ["Wang, PLoS One 10 (2015)", "Wang, PLoS One 10:e7 (2015)"], index
    )
    assert (vague["status"], len(vague["candidates"]), exact["match"]) == ("ambiguous", 10, "w7")


OKAFOR = "Okafor et al., J. Thorac. Cardiovasc. Surg. 132:585-594 (2006)"
MARLOW = "Marlow et al., Nucleic Acids Res. 25:4876 (1997)"


def in_patent(doc, *texts, source="text"):
    return [{"doc": doc, "text": text, "source": source} for text in texts]


def test_short_forms_link_to_what_the_same_patent_cites_in_full(papers):
    short = ("Id. at 590", "Okafor et al., supra", "Marlow et al., 1998")
    rows = in_patent("A", "Marlow et al., 1997", OKAFOR, *short, MARLOW)
    linked = references.link(rows + in_patent("B", "Id.", "Marlow et al., 1997"), papers)
    assert [row["match"] for row in linked] == [
        *("align", "heart", "heart", "heart", None, "align"),
        *(None, None),
    ]
    assert [linked[n]["full_reference"] for n in (0, 2, 3)] == [MARLOW, OKAFOR, OKAFOR]


def test_a_short_form_that_fits_two_works_is_ambiguous_unless_a_letter_tells(papers):
    first, second = MARLOW.replace("1997", "1997a"), "Marlow et al., NAR 25:4886 (1997b)"
    rows = in_patent("A", first, second, "Marlow et al., 1997", "Marlow et al., 1997b")
    assert outcomes(references.link(rows, papers))[2:] == [("ambiguous", "align", "next"), "next"]


def test_each_work_in_a_string_reaches_the_summary(papers):
    linked = references.link(in_patent("A", f"{OKAFOR}; {MARLOW}"), papers)
    assert len(linked) == 1
    assert [row["match"] for row in references.summarise(linked).rows()] == ["heart", "align"]


def test_a_front_page_counts_a_work_once(papers):
    listed = (MARLOW, f"Marlow J. {NAR} 25, 4876 (1997)", *["Roe, Cell 1:2 (2000)"] * 2)
    summary = references.summarise(
        references.link(in_patent("A", *listed, source="front_page"), papers)
    )
    assert [row["mentions"] for row in summary.rows()] == [1]
    assert [(r["definite"], r["not_found"]) for r in summary.rows("patent")] == [(1, 1)]


def test_workers_give_the_rows_that_one_process_does(papers, monkeypatch):
    rows = [row for doc in "ABCD" for row in in_patent(doc, OKAFOR, "Id.", MARLOW, "?")]
    alone = list(references.link(rows, papers, jobs=1))
    monkeypatch.setattr(linking, "_MIN_BATCH_SIZE", 3)
    assert list(references.link(rows, papers, jobs=2)) == alone
    assert [row["match"] for row in alone] == ["heart", "heart", "align", None] * 4
