import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.references.parsing import parse_reference

# First author, year, journal, volume, issue, first page, last page.
CASES = {
    "Zuker, Nuc. Acids Res. 31:3166-73 (2003)": ("Zuker", 2003, "Nuc. Acids Res.", "31", None, "3166", "3173"),
    "Okada et al. (1999) Gene 12(3):34-56": ("Okada", 1999, "Gene", "12", "3", "34", "56"),
    "see Ito and Sato, 1987, Cell 50, 198-02": ("Ito", 1987, "Cell", "50", None, "198", "202"),
    "Shea, M. J.; Lee, R. Physical Review B 1993, 47, S217–64.": ("Shea", 1993, "Physical Review B", "47", None, "S217", "S264"),
    "J. van der Berg, Phys. Rev. D72 (2005) 107301": ("van der Berg", 2005, "Phys. Rev. D", "72", None, "107301", None),
    "Li X, Wu Y. Blood. 2004 Mar 1;103(5):1995-2001.": ("Li", 2004, "Blood", "103", "5", "1995", "2001"),
    "Young, J. Chem. Educ., vol. 75, no. 9, pp. 1076-1077, 1998": ("Young", 1998, "J. Chem. Educ.", "75", "9", "1076", "1077"),
    "Kimpton, Aust Vet J 83:694 (2005)": ("Kimpton", 2005, "Aust Vet J", "83", None, "694", None),
    "Brain Research 959 (2003) 29–38": (None, 2003, "Brain Research", "959", None, "29", "38"),
    "Combes, F., 1994, A&A, 285, 94": ("Combes", 1994, "A&A", "285", None, "94", None),
    "Roe, J. Chem. Soc. Perkin Trans. 1, 189 (1983)": ("Roe", 1983, "J. Chem. Soc. Perkin Trans. 1", None, None, "189", None),
    "Abe, Nature 9:1 (2015) [Erratum: Nature 10:5 (2016)]": ("Abe", 2015, "Nature", "9", None, "1", None),
    "D. Roe, J. Lightwave Technol., vol. 9, pp. 505-513, 1991": ("Roe", 1991, "J. Lightwave Technol.", "9", None, "505", "513"),
    "S. Abe, Nucl. Phys. Proc. Suppl. 17, 361 (1990)": ("Abe", 1990, "Nucl. Phys. Proc. Suppl.", "17", None, "361", None),
    "Ito, P. (2015) In Vivo 29, 619e636": ("Ito", 2015, "In Vivo", "29", None, "619", "636"),
    "Ito K. Gene [Internet]. 2017 Feb 1 [cited 2020 Sep 10];25(2):383-9.": ("Ito", 2017, "Gene", "25", "2", "383", "389"),
    "Kim H, 한국사회학, 제36권, 제1호, 2002, 51-81쪽.": ("Kim", 2002, "한국사회학", "36", "1", "51", "81"),
    "Abe N, Ito S Sato R, Wu S. J Biol Chem 1991; 266:8590": ("Abe", 1991, "J Biol Chem", "266", None, "8590", None),
    "S. Abe, PoS LATTICE 2014 (2015) 342": ("Abe", 2015, "PoS", "LATTICE2014", None, "342", None),
    "A. Roe, Phys. Rev. C93 no. 1, (2016) 014911": ("Roe", 2016, "Phys. Rev. C", "93", "1", "014911", None),
}  # fmt: skip


@pytest.mark.parametrize("tokenised", [False, True])
@pytest.mark.parametrize("text", CASES)
def test_fields_come_in_any_order_and_survive_tokenising(text, tokenised):
    given = " ".join(re.findall(r"[\w&]+|\S", text)) if tokenised else text
    citation, kind = parse_reference(given)
    assert (citation.authors and citation.authors[0], *citation[1:7]) == CASES[text]
    assert kind == "publication"


def test_markup_is_no_part_of_a_field():
    found = parse_reference("<b>Ito</b> &amp; Sato, <i>Gene</i> 1:2 (1999)").citation
    assert (found.authors, found.journal) == (("Ito", "Sato"), "Gene")


def test_a_title_a_second_author_and_a_doi_are_kept_apart():
    found = parse_reference(
        "Müller, A. & O'Neil, B., “Type 2 cells in 1999,” Gene 12:34 (2001), doi:10.1016/S0378(01)0-X."
    ).citation
    assert (found.authors, found.year, found.volume) == (("Müller", "O'Neil"), 2001, "12")
    assert (found.title, found.doi) == ("Type 2 cells in 1999", "10.1016/s0378(01)0-x")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("U.S. Pat. No. 5,223,409", "patent"),
        ("Ladner et al. , U.S . Pat . No . 5,223,409 ( 1993 )", "patent"),
        ("WO 92/18619", "patent"),
        ("EP 0 239 400", "patent"),
        ("GenBank Accession No. 12345 (1999)", "other"),
        ("the cells", "other"),
        ("", "other"),
    ],
)
def test_what_is_not_a_publication_says_so(text, kind):
    assert parse_reference(text).kind == kind


@given(st.lists(st.sampled_from([*'().,:;-"/ \n', "J.", "et al", "Li", "1999", "12", "²", "pp"])))
def test_any_text_parses(pieces):
    year = parse_reference("".join(pieces)).citation.year
    assert year in (None, 1999)


def parsed(cli, *rows):
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return list(map(json.loads, cli("refs", "parse", "rows.jsonl").stdout.splitlines()))


@pytest.mark.parametrize(
    ("first", "second", "doc", "start", "joined"),
    [
        ("Zuker et al., Nuc.", "Acids Res. 31:3166 (2003)", "A", 21, True),
        ("Zuker et al., Nuc.", "Acids Res. 31:3166 (2003)", "B", 21, False),
        ("Zuker et al., Nuc.", "Acids Res. 31:3166 (2003)", "A", 900, False),
        ("Ito et al. (1999)", "Zuker, Gene 31:3166 (2003)", "A", 21, False),
        ("Ito et al.", "Zuker, Gene 31:3166 (2003)", "A", 21, False),
    ],
)
def test_only_neighbouring_halves_of_one_reference_are_joined(
    cli, here, first, second, doc, start, joined
):
    rows = parsed(
        cli,
        {"doc": "A", "start": 0, "end": 20, "text": first},
        {"doc": doc, "start": start, "end": 999, "text": second},
    )
    assert [(row["text"], row["joined"]) for row in rows] == [(first, joined), (second, joined)]
    assert rows[0]["first_page"] == ("3166" if joined else None)


def test_every_row_comes_back_with_every_field(cli, here):
    (row,) = parsed(cli, {"text": "?", "mine": 1})
    absent = (
        "authors",
        "year",
        "journal",
        "volume",
        "issue",
        "first_page",
        "last_page",
        "doi",
        "title",
    )
    assert row == {"text": "?", "mine": 1, "kind": "other", "joined": False} | dict.fromkeys(absent)
    Path("rows.jsonl").write_text('{"text": "a"}\n{"txet": "b"}\n')
    assert (
        "rows.jsonl:2: this row has no 'text'"
        in cli("refs", "parse", "rows.jsonl", status=1).stderr
    )
