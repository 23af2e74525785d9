import gzip
import json

import pytest

from ensemble.common.errors import EnsembleError
from ensemble.references.publications import Citation, read_publications
from ensemble.references.publications.sources import shards_of

WORK = Citation(
    ("van Loon", "Müller"), 1999, "Gene", "12", "3", "198", "202", "10.1000/x", "On cats"
)
FORMS = {
    "pubmed": """<?xml version="1.0"?>
<!DOCTYPE PubmedArticleSet SYSTEM "missing.dtd">
<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>7</PMID><Article>
<Journal><JournalIssue><Volume>12</Volume><Issue>3</Issue>
<PubDate><MedlineDate>1999 Jan-Feb</MedlineDate></PubDate></JournalIssue><Title>Gene</Title></Journal>
<ArticleTitle>On <i>cats</i></ArticleTitle><Pagination><MedlinePgn>198-202</MedlinePgn></Pagination>
<ELocationID EIdType="doi">10.1000/X</ELocationID>
<AuthorList><Author><LastName>van Loon</LastName></Author><Author><LastName>Müller</LastName></Author>
</AuthorList></Article></MedlineCitation></PubmedArticle></PubmedArticleSet>
""",
    "openalex": json.dumps(
        {
            "id": "7",
            "doi": "https://doi.org/10.1000/x",
            "title": "On cats",
            "publication_year": 1999,
            "primary_location": {"source": {"display_name": "Gene"}},
            "authorships": [{"author": {"display_name": n}} for n in ("Jan van Loon", "A. Müller")],
            "biblio": {"volume": "12", "issue": "3", "first_page": "198", "last_page": "202"},
        }
    ),
    "crossref": json.dumps(
        {
            "message": {
                "items": [
                    {
                        "DOI": "10.1000/x",
                        "title": ["On <i>cats</i>"],
                        "author": [{"family": "van Loon"}, {"family": "Müller"}],
                        "issued": {"date-parts": [[1999, 1]]},
                        "container-title": ["Gene"],
                        **{"volume": "12", "issue": "3", "page": "198-202"},
                    }
                ]
            }
        },
        indent=1,
    ),
    "web of science, tabs": "PT\tAU\tTI\tSO\tPY\tVL\tIS\tBP\tEP\tDI\tUT\n"
    "J\tvan Loon, J; Müller, A\tOn cats\tGene\t1999\t12\t3\t198\t202\t10.1000/x\t7\t\n",
    "web of science, plain": "FN Clarivate Analytics Web of Science\nVR 1.0\nPT J\nAU van Loon, J\n"
    "   Müller, A\nTI On\n   cats\nSO Gene\nPY 1999\nVL 12\nIS 3\nBP 198\nEP 202\nDI 10.1000/x\n"
    "UT 7\nER\n\nEF",
    "csv": "ID,Authors,Year,Journal,Volume,Issue,Pages,DOI,Title\n"
    '7,"van Loon, J.; Müller, A.",1999.0,Gene,12,3,198-02,10.1000/x,On cats\n',
    "json lines": json.dumps({"id": 7, **WORK._asdict()}) + "\n",
}
SAVED = {
    "plain": str.encode,
    "with a mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_every_source_gives_the_same_work(form, saved, tmp_path):
    (tmp_path / "records").write_bytes(SAVED[saved](FORMS[form]))
    (publication,) = read_publications(tmp_path / "records")
    assert publication.citation == WORK
    assert publication.id == ("10.1000/x" if form == "crossref" else "7")


@pytest.mark.parametrize("form", ["pubmed", "crossref", "web of science, plain", "json lines"])
def test_a_file_cut_short_is_refused_with_its_line(form, tmp_path):
    (tmp_path / "records").write_text(FORMS[form][:-30], "utf-8")
    with pytest.raises(EnsembleError, match=r"records:\d+"):
        list(read_publications(tmp_path / "records"))


def test_a_spreadsheets_thousands_separators_are_not_part_of_a_page():
    found = Citation.of({"year": "2,003", "first_page": "3,406", "last_page": "3\xa04１５"})
    assert (found.year, found.first_page, found.last_page) == (2003, "3406", "3415")


def test_no_external_entity_is_loaded(tmp_path):
    (tmp_path / "secret").write_text("SECRET")
    entity = f'[<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]'
    xml = FORMS["pubmed"].replace('SYSTEM "missing.dtd"', entity).replace("On ", "&x;On ")
    (tmp_path / "records").write_text(xml, "utf-8")
    assert "SECRET" not in next(read_publications(tmp_path / "records")).citation.title


@pytest.mark.parametrize("name", ["pubmed.xml.gz", "openalex.jsonl.gz", "crossref.json"])
def test_real_records_link_to_themselves(name, public_data, cli, here):
    path = public_data / "publications" / name
    cli("refs", "index", path, "-o", "index")
    placed = [p for p in read_publications(path) if all(p.citation[:4]) and p.citation.first_page]
    (here / "rows").write_text("\n".join(json.dumps(p.citation._asdict()) for p in placed))
    rows = cli("refs", "link", "rows", "--index", "index").stdout.splitlines()
    assert [json.loads(row)["match"] for row in rows] == [p.id for p in placed] != []


@pytest.mark.parametrize("entity", ["authors", "sources", "work-types"])
def test_only_the_works_of_an_openalex_snapshot_are_read(tmp_path, entity):
    works, other = (tmp_path / name / "updated_date=2024-01-01/part" for name in ("works", entity))
    for path in (works, other):
        path.parent.mkdir(parents=True)
        path.touch()
    shards = shards_of(tmp_path, tmp_path / "index")
    assert (shards.files, shards.passed_over) == ([works], [str(other)])
