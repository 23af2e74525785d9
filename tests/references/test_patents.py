import gzip
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from support import ROOT

from ensemble.core.errors import EnsembleError, EnsembleWarning
from ensemble.references.patents import Patent, holds_patents, read_patents
from ensemble.storage import streams

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
LISTING = DECLARATION + '<!DOCTYPE sequence-cwu SYSTEM "s.dtd">\n<sequence-cwu>{}</sequence-cwu>\n'
PAGE = """<!doctype html><html><head><meta charset="UTF-8">
<meta name="DC.title" content="Ribozymes
   "><meta name="citation_patent_number" content="US:7000001">
<meta name="citation_reference" content="Müller, &#34;Loops&#34;, Gene 12:34 (1999).">
</head><body><dl><dd itemprop="publicationNumber">US7000001B2</dd></dl>
<section itemprop="abstract"><h2>Abstract</h2><div>A ribozyme.</div></section>
<section itemprop="description"><h2>Description</h2><heading>FIELD</heading>
<p>See <i>Gene </i>12:34 on H<sub>2</sub>O.</p><table><tr><td>a</td><td>b</td></tr></table>
<p><span><span class="google-src-text">Es schneidet.</span>It cuts.</span></p></section>
<section itemprop="claims"><h2>Claims (1)</h2><div>1. A loop.</div></section>
<section><h2>Cited By</h2><span itemprop="publicationNumber">US9B2</span></section>
</body></html>"""


def grant(number="07000001", body="<p>By Müller.</p>", root="us-patent-grant", subset=""):
    return f"""{DECLARATION}<!DOCTYPE {root} SYSTEM "absent.dtd" [ {subset} ]>
<{root}><us-bibliographic-data-grant>
<publication-reference><document-id><country>US</country><doc-number>{number}</doc-number>
<kind>B2</kind></document-id></publication-reference><invention-title>Ribozymes</invention-title>
<us-references-cited><us-citation><patcit><doc-number>5</doc-number></patcit></us-citation>
<us-citation><nplcit><othercit>Okada, <i>Gene </i>12:34.</othercit></nplcit>
<category>cited by examiner</category></us-citation></us-references-cited>
</us-bibliographic-data-grant>
<description><?BRFSUM end="lead"?>{body}</description>
</{root}>
"""


GRANT = Patent("US7000001B2", "Ribozymes\n\nBy Müller.", ("Okada, Gene 12:34.",))


@pytest.fixture
def read(here):
    def read(content):
        Path("in").write_bytes(content.encode() if isinstance(content, str) else content)
        assert holds_patents(Path("in"))
        return list(read_patents(Path("in")))

    return read


def test_a_google_page(read):
    text = "Ribozymes|A ribozyme.|FIELD|See Gene 12:34 on H2O.|a b|It cuts.|1. A loop."
    listed = ('Müller, "Loops", Gene 12:34 (1999).',)
    assert read(PAGE) == [Patent("US7000001B2", text.replace("|", "\n\n"), listed)]


def test_a_page_cut_short_is_an_error(read):
    [error] = read(PAGE[: PAGE.index("<table>")])
    assert error.cause == "in:8: the page is cut short"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_grant_however_it_is_saved(read, encoding, pack):
    assert read(pack(grant().replace("\n", "\r\n").encode(encoding))) == [GRANT]


def test_windows_1252_is_read_with_a_warning(read):
    with pytest.warns(EnsembleWarning, match="in:10: not UTF-8"):
        assert read(grant().encode("cp1252")) == [GRANT]


@pytest.mark.parametrize(
    ("root", "padded", "number"),
    [
        ("us-patent-grant", "D0558629", "USD558629B2"),
        ("us-patent-grant", "RE039970", "USRE39970B2"),
        ("us-patent-application", "20130000100", "US20130000100B2"),
    ],
)
def test_numbers_lose_their_padding(read, root, padded, number):
    assert read(grant(padded, root=root))[0].number == number


def test_the_layouts_before_2005(read):
    old_grant = """<!DOCTYPE PATDOC SYSTEM "ST32-US-Grant-025xml.dtd" []><PATDOC><SDOBI><B100>
<B110><DNUM><PDAT>06334220</PDAT></DNUM></B110><B130><PDAT>B1</PDAT></B130></B100>
<B500><B540><STEXT><PDAT>Loops</PDAT></STEXT></B540><B560><B562><NCIT><STEXT>
<PDAT>Okada, &ldquo;Loops&rdquo;.</PDAT></STEXT></NCIT></B562></B560></B500></SDOBI>
<SDODE><PARA><PDAT>One.</PDAT></PARA><PARA><PDAT>Two.</PDAT></PARA></SDODE></PATDOC>"""
    old_application = """<patent-application-publication><subdoc-bibliographic-information>
<document-id><doc-number>20020000001</doc-number><kind-code>A1</kind-code></document-id>
</subdoc-bibliographic-information><subdoc-description><paragraph>One.</paragraph>
</subdoc-description></patent-application-publication>"""
    assert read(DECLARATION + old_grant + DECLARATION + old_application) == [
        Patent("US6334220B1", "Loops\n\nOne.\n\nTwo.", ("Okada, “Loops”.",)),
        Patent("US20020000001A1", "One.", ()),
    ]


def test_a_bulk_file_outlives_its_bad_documents(read):
    bulk = LISTING.format("") + grant("1") + grant("2", "<p>open") + grant("") + grant("4")
    first, unsound, unnumbered, last = read(bulk)
    assert (first.number, last.number) == ("US1B2", "US4B2")
    assert unsound.cause.startswith("in:24: this is not sound XML: Opening and ending tag")
    assert unnumbered.cause == "in:26: this patent has no publication number"


def test_documents_are_found_wherever_the_blocks_end(read, monkeypatch):
    size = len(grant())
    for block in range(size - 8, size + 8):
        monkeypatch.setattr(streams, "_BLOCK", block)
        assert read(grant() * 3) == [GRANT] * 3


def test_a_zip_is_read_past_its_other_members(here):
    with zipfile.ZipFile("week", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("drawing.tif", b"II*\0\x08\0\0\0\xfe\xff\0\0\x01")
        archive.writestr("notes.txt", "Grants of the week.")
        archive.writestr("__MACOSX/week.xml", grant("9"))
        archive.writestr("week.xml", grant() * 2)
    assert holds_patents(Path("week"))
    assert list(read_patents(Path("week"))) == [GRANT] * 2


def test_a_gzip_cut_short_gives_what_it_holds_and_an_error(read):
    bulk = "".join(grant(str(number)) for number in range(1, 900))
    *patents, error = read(gzip.compress(bulk.encode())[:-20])
    assert len(patents) > 500
    assert isinstance(error, EnsembleError)
    assert "cut short" in error.cause


def test_no_entity_or_dtd_is_loaded(read, here):
    Path("secret").write_text("SECRET")
    Path("absent.dtd").write_text('<!ENTITY own "FROM THE DTD">')
    subset = f'<!ENTITY outer SYSTEM "{(here / "secret").as_uri()}">'
    [patent] = read(grant(body="<p>&outer; &own; &lsqb;1&rsqb;</p>", subset=subset))
    assert patent.text == "Ribozymes\n\n&outer; &own; [1]"


def test_a_huge_listing_is_not_held(here):
    Path("in").write_text(LISTING.format("acgt" * 2_000_000) + grant(), "utf-8")
    tracemalloc.start()
    patents = list(read_patents(Path("in")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (patents, peak < 4_000_000) == ([GRANT], True)


@pytest.mark.parametrize(
    "content", [b"", b"On <us-patent-grant> files.", b"<html><p>News</p></html>", b"PK\x03\x04"]
)
def test_other_files_hold_no_patents(here, content):
    Path("in").write_bytes(content)
    assert not holds_patents(Path("in"))


def test_importing_does_not_load_lxml():
    code = "import sys, ensemble.references.patents; sys.exit('lxml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_the_public_patents(public_data):
    pages = sorted(public_data.glob("patents/html/*"))
    patents = [patent for page in pages for patent in read_patents(page)]
    assert [patent.number for patent in patents] == [page.name for page in pages]
    assert sum(len(patent.front_page) for patent in patents) == 1119
    grants = [patent for file in public_data.glob("uspto/*") for patent in read_patents(file)]
    assert (len(grants), sum(len(patent.front_page) for patent in grants)) == (30, 306)
