import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble.references import parse
from ensemble.references.parsing.authors import take_authors_fast, take_authors_general
from ensemble.references.parsing.lists import split_references
from ensemble.references.parsing.numbers import find_numbers_fast, find_numbers_general
from ensemble.references.parsing.reference import parse_reference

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


@pytest.mark.parametrize(
    ("text", "authors", "title", "journal"),
    [
        ("Roe A. Cell growth. J Cell Biochem. 1999;72:1-9.", "Roe", "Cell growth", "J Cell Biochem."),
        ("Roe A. Nurses and Bias. Nursing Today. 2010;24:2-4.", "Roe", "Nurses and Bias", "Nursing Today"),
        ("Roe A. On 3,4,5-trienes in 1935 oils. Gene. 2010;4:2.", "Roe", "On 3,4,5-trienes in 1935 oils", "Gene"),
        ("Ito N, Abe P. On HIV. _Curr Opin HIV AIDS_. 2019;14(3):153-60.", "Ito Abe", "On HIV", "Curr Opin HIV AIDS"),
        ("Ito N. Knees in sport. Knee Surg Arthrosc. mars 2012;20(3):423‑35.", "Ito", "Knees in sport", "Knee Surg Arthrosc"),
        ("Abt, K. (2005): Über Städte. In: Zeitschrift für Soziologie, Jg. 34, Heft 2, S. 112-130.", "Abt", "Über Städte", "Zeitschrift für Soziologie"),
        ("Roe, Ann, Ito, Sami El, and Abe, Wal, 2012, Cash Held, Working Paper, A University", "Roe Ito Abe", "Cash Held", None),
        ("Chothia and Lesk J. MoI. Biol. 196:901-917 (1987)", "Chothia Lesk", None, "J. Mol. Biol."),
        ("J. Holland and D. S. Roe Complex Systems, 2(4) 463-484, 1988", "Holland Roe", None, "Complex Systems"),
        ("Roe, A. & Ito, S. J. High Energy Phys. 5, 105 (2016)", "Roe Ito", None, "J. High Energy Phys."),
        ("E. Roe, M. Ito, New J. Phys. 18 (2016) 043008", "Roe Ito", None, "New J. Phys."),
        ("Roe et al., C. R. Acad. Sci., Serie 3, 316: 1194-1199, 1993", "Roe", None, "C. R. Acad. Sci., Serie 3"),
        ("Roe A. Edwardian Ladies and Imperial Power. Gene. 2000;11:13.", "Roe", "Edwardian Ladies and Imperial Power", "Gene"),
        ("I. Roe, R. Ito, P. Abe, Nonlinear Analysis: Theory & Methods 30 (1997) 111", "Roe Ito Abe", None, "Nonlinear Analysis: Theory & Methods"),
        ("J Esthet Dent 12 (1999) 34-56", "", None, "J Esthet Dent"),
        ("Okafor ND, 2006, J THORAC CARDIOV SUR, V132, P585", "Okafor", None, "J THORAC CARDIOV SUR"),
        ("Roe et al., Molecular Cloning, 2nd ed., Cold Spring Harbor, N.Y. (1989)", "Roe", "Molecular Cloning", None),
        ("Roe and Ito, Antibody Design, Wiley, New York, 1995, pp. 12-19", "Roe Ito", "Antibody Design", None),
        ("Roe, J., The Enzymes, 3rd Edition, London (1970)", "Roe", "The Enzymes", None),
    ],
)  # fmt: skip
def test_authors_title_and_journal_are_told_apart(text, authors, title, journal):
    found = parse(text)
    assert (" ".join(found.authors or ()), found.title, found.journal) == (authors, title, journal)


@pytest.mark.parametrize(
    "text",
    [
        "Plisk, O. and Dunst, M. Ladders since 1999. arXiv:2103.04567, 2021.",
        "Plisk, O., & Dunst, M. (2021). Ladders since 1999. arXiv preprint arXiv:2103.04567.",
        'O. Plisk and M. Dunst, "Ladders since 1999," arXiv : 2103 . 04567v2 [cs.CL], Mar. 2021.',
        "Oren Plisk and Mira Dunst. Ladders since 1999. CoRR, abs/2103.04567, 2021.",
        "Plisk O, Dunst M. Ladders since 1999. Preprint at https://arxiv.org/abs/2103.04567 (2021).",
        "Plisk O, Dunst M (2021). Ladders since 1999. arXiv. https://doi.org/10.48550/arXiv.2103.04567",
    ],
)  # fmt: skip
def test_a_preprint_has_arxiv_for_its_journal_and_the_doi_of_its_number(text):
    found = parse(text)
    assert (found.authors, found.title, found.year) == (
        ("Plisk", "Dunst"),
        "Ladders since 1999",
        2021,
    )
    assert (found.journal, found.volume, found.doi) == ("arXiv", None, "10.48550/arxiv.2103.04567")


@pytest.mark.parametrize(
    ("text", "journal", "volume", "doi"),
    [
        ("O. Plisk, hep-th/9901001", "arXiv", None, "10.48550/arxiv.hep-th/9901001"),
        ("O. Plisk, Phys. Rev. D 72 (2005) 107301 [arXiv:hep-th/0501045].", "Phys. Rev. D", "72", None),
        ("Plisk O. Ladders. bioRxiv 2021.03.04.433912 (2021).", "bioRxiv", None, None),
    ],
)  # fmt: skip
def test_a_preprints_number_is_no_volume_and_yields_to_a_journal(text, journal, volume, doi):
    found = parse(text)
    assert (found.authors, found.journal, found.volume, found.doi) == (
        ("Plisk",),
        journal,
        volume,
        doi,
    )


@pytest.mark.parametrize(
    "names",
    [
        "K. Mira Dunst, Hans-Oren Plisk, and Bram van Olvet. 2010.",
        "Mira Dunst, O. Plisk, Bram van Olvet.",
        "M. Dunst, J. Oren Plisk, and Bram van Olvet, Jr.",
        "Dunst, Mira K., Oren J. Plisk, and Bram van Olvet (2010).",
    ],
)
def test_given_names_may_be_in_full_for_some_authors_or_all(names):
    found = parse(f"{names} Making ovens talk. Nature 9:12-20 (2010)")
    assert (found.authors, found.title) == (("Dunst", "Plisk", "van Olvet"), "Making ovens talk")


SALTS = (("Варнум", "Плиск"), 2008, "Журнал химии", "53", "4", "601", "607", None, "Свойства солей")
LEAVES = (
    ("林若川", "周明岚"),
    2015,
    "桐城学报(自然版)",
    "40",
    "3",
    "211",
    "215",
    None,
    "青桐叶研究",
)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Варнум И.А., Плиск О.Б. Свойства солей // Журнал химии. 2008. Т. 53, № 4. С. 601-607.", SALTS),
        ("Варнум, И. А. Свойства солей [Текст] / И. А. Варнум, О. Б. Плиск // Журнал химии. – 2008. – Т. 53, вып. 4. – C. 601–607.", SALTS),
        ("Свойства солей / И. А. Варнум, О. Б. Плиск [и др.] // Журнал химии. — 2008. — Т. 53. — № 4. — С. 601–607.", SALTS),
        ("Варнум И.А., Плиск О.Б. Свойства солей. Журнал химии, 2008, т. 53, № 4, с. 601-607.", SALTS),
        ("Варнум И.А. Свойства солей. М.: Наука, 2008. 320 с.", (("Варнум",), 2008, *[None] * 6, "Свойства солей")),
        ("Ito A. On salts / A. Ito, B. Roe // Salt. Chem. 2008. V. 53. P. 601.", (("Ito", "Roe"), 2008, "Salt. Chem.", "53", None, "601", None, None, "On salts")),
        ("林若川, 周明岚. 青桐叶研究[J]. 桐城学报(自然版), 2015, 40(3): 211-215.", LEAVES),
        ("[3] 林若川，周明岚，等．青桐叶研究［Ｊ／ＯＬ］．桐城学报（自然版），２０１５，４０（３）：２１１－２１５［2020-01-02］．", LEAVES),
        ("林若川. 青桐叶研究[M]. 北京: 科学出版社, 2015.", (("林若川",), 2015, *[None] * 6, "青桐叶研究")),
        ("Lin Ruochuan, Zhou Minglan. On leaves[J]. Leaf, 2015(3): 211.", (("Lin", "Zhou"), 2015, "Leaf", None, "3", "211", None, None, "On leaves")),
    ],
)  # fmt: skip
def test_gost_and_gbt_7714(text, fields):
    assert parse_reference(text) == (fields, "publication")


@pytest.mark.parametrize(
    ("written", "doi"),
    [
        ("doi: 10.1371/journal. pone.0229001", "10.1371/journal.pone.0229001"),
        ("doi:10.1016/ j.cell.2009.01.002.", "10.1016/j.cell.2009.01.002"),
        ("doi:10.1093/nar/gkg595. Epub 2003 Jul 1", "10.1093/nar/gkg595"),
        ("doi:10.1093/nar/gkg595. 2003", "10.1093/nar/gkg595"),
    ],
)
def test_a_doi_is_read_across_a_space_but_no_further(written, doi):
    assert parse(f"Ito K. Gene. 2003;15(3):e02. {written}").doi == doi


def pieces(*choices):
    return st.sampled_from(choices)


@settings(max_examples=600)
@given(
    st.tuples(
        pieces("Ito et al., ", "Ito et al. ", "Ito K. ", "Ito KA, Roe J. ", "Cell J, Roe A. ", "Group A. "),
        pieces("", "(1999) ", "1999, ", "May 1999, ", "Eds. ", "Smith, Jo Roe ", "Cats and dogs. "),
        pieces("Gene ", "J. Biol. Chem. ", "Gene, vol. ", "Gene Suppl. ", "Gene (", "Gene May ", "Phys. Rev. D"),
        pieces("", "2001;", "2001, "),
        pieces("1", "123", "12(3)", "12 (3)", "1999"),
        pieces(":", ": ", ", "),
        pieces("4", "45-67", "1987", "1987-1990", "014911"),
        pieces("", ".", " (2003)", " (2003)."),
    ).map("".join)
)  # fmt: skip
def test_the_fast_paths_agree_with_the_general_rules(text):
    numbers = find_numbers_general(text)
    assert find_numbers_fast(text) in (None, numbers)
    opening = text[: numbers.start]
    assert take_authors_fast(opening) in (None, take_authors_general(opening, needs_journal=True))


def test_the_usual_forms_take_the_fast_paths():
    for text in (
        "Ito et al., Gene 12:34-56 (1999)",
        "Ito K, Roe JA. Cats purr. Gene. 1999;12(3):4.",
    ):
        assert find_numbers_fast(text)
        assert take_authors_fast(text)


ITO, ROE = "Ito et al., Gene 1:2 (1999)", "Roe, J. Biol. Chem. 3:4-9 (2000)"


@pytest.mark.parametrize(
    "gap", ["; ", "; and ", ", and ", " ", "\n", "\n\n2. ", "; see also ", " [2] "]
)
def test_references_in_one_string_are_split(gap):
    text = gap.join([ITO, ROE, ITO])
    assert [text[start:end] for start, end in split_references(text)] == [ITO, ROE, ITO]


@pytest.mark.parametrize(
    "text",
    [
        "Ito, K.; Roe, J. Gene 1999, 12, 34-56; Erratum, Gene 2000, 13, 1-2",
        "Ito K. The floods of 1953 and 1962. Gene. 1999;12:34-56. Epub 1998 Dec 1.",
        "Ito (1999) in Cloning, Roe et al., eds., Wiley, New York, 1999",
    ],
)
def test_one_reference_with_several_years_stays_whole(text):
    assert split_references(text) == [(0, len(text))]


def test_a_row_with_several_references_stays_one_row(cli, here):
    (row,) = parsed(cli, {"text": f"{ITO}; Roe, ibid. 5:6 (2001)"})
    (other,) = row["also_cites"]
    assert (row["authors"], row["volume"]) == (["Ito"], "1")
    assert (other["text"], other["journal"]) == ("Roe, ibid. 5:6 (2001)", "Gene")
