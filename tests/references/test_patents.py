import gzip
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from support import ROOT

from ensemble.common.errors import EnsembleWarning
from ensemble.references.patents import Patent, read_patents
from ensemble.storage import text as streams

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


def patents_in(path):
    return [p for stream in streams.text_streams(Path(path)) for p in read_patents(stream)]


@pytest.fixture
def read(here):
    def read(content):
        Path("in").write_bytes(content.encode() if isinstance(content, str) else content)
        return patents_in("in")

    return read


def test_a_google_page(read):
    text = "Ribozymes|A ribozyme.|FIELD|See Gene 12:34 on H2O.|a b|It cuts.|1. A loop."
    listed = ('Müller, "Loops", Gene 12:34 (1999).',)
    assert read(PAGE) == [Patent("US7000001B2", text.replace("|", "\n\n"), listed)]


def test_a_page_cut_short_is_an_error(read):
    (error,) = read(PAGE[: PAGE.index("<table>")])
    assert "in:8: the page is cut short" in str(error)


@pytest.mark.parametrize("between", ["", "\r\n"])
def test_pages_that_follow_one_another_are_all_read(read, between):
    pages = [PAGE, PAGE[: PAGE.index("<table>")], PAGE.replace("7000001", "7000002")]
    first, damaged, last = read(between.join(pages))
    assert (first.number, last.number, last.text) == ("US7000001B2", "US7000002B2", first.text)
    assert f"in:{20 if between else 19}: the page is cut short" in str(damaged)


def test_a_patent_of_an_unknown_kind_among_wrapped_ones_is_an_error(read):
    known = '<ep-patent-document doc-number="1"><claims>A lid.</claims></ep-patent-document>'
    unknown = "<cn-patent><description>A pot.</description><claims>A pot.</claims></cn-patent>"
    patent, error = read(f"<batch><count>2</count>{unknown}{known}</batch>")
    assert patent == Patent("EP1", "A lid.", ())
    assert "<cn-patent> is not a known kind" in str(error)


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
    with pytest.warns(EnsembleWarning, match="in: passed over 1 sequence listing"):
        first, unsound, unnumbered, last = read(bulk)
    assert (first.number, last.number) == ("US1B2", "US4B2")
    assert unsound.cause.startswith("in:24: this is not sound XML: Opening and ending tag")
    assert unnumbered.cause == "in:26: this patent has no publication number"


def test_documents_are_found_wherever_the_blocks_end(read, monkeypatch):
    size = len(grant())
    for block in range(size - 8, size + 8):
        monkeypatch.setattr(streams, "_BLOCK", block)
        assert read(grant() * 3) == [GRANT] * 3


def test_the_root_decides_and_not_the_doctype_or_a_wrapper(read):
    assert read(grant().replace("DOCTYPE us-patent-grant", "DOCTYPE html")) == [GRANT]
    bare = grant().split("]>")[1]
    assert read(f"<results>{bare}{bare}</results>") == [GRANT] * 2


def test_a_document_of_an_unknown_kind_in_a_bulk_file_is_an_error(read):
    patent, error = read(grant() + DECLARATION + "<jp-official-gazette/>")
    assert (patent, error.cause) == (
        GRANT,
        "in:12: <jp-official-gazette> is not a known kind of patent",
    )


def test_entities_for_greek_letters(read):
    [patent] = read(grant(body="<p>&agr;&mgr; &Dgr;&OHgr;&EEgr; &sfgr;&sgr;&Sgr; &notso;</p>"))
    assert patent.text == "Ribozymes\n\nαμ ΔΩΗ ςσΣ &notso;"


EUROPEAN = """<ep-patent-document lang="en" country="EP" doc-number="0400001" kind="B1"><SDOBI>
<B500><B540><B541>de</B541><B542>Deckel</B542><B541>en</B541><B542>Lid</B542></B540>
<B560><B561><text>US-A- 1</text></B561><B562><text>ITO: 'Lids' GENE</text></B562></B560></B500>
</SDOBI>{}<ep-reference-list><p>Ito again.</p></ep-reference-list></ep-patent-document>"""


def test_a_european_grant_is_read_in_its_own_language_alone(read):
    body = """<description><p>See <nplcit><text>Ito, <i>Gene</i></text></nplcit>.</p></description>
<claims lang="en"><claim-text>A lid.</claim-text></claims><claims lang="fr">Couvercle.</claims>"""
    text = "Lid\n\nSee Ito, Gene.\n\nA lid."
    assert read(EUROPEAN.format(body)) == [Patent("EP0400001B1", text, ("ITO: 'Lids' GENE",))]


def test_a_patent_with_no_text_is_named(read):
    with pytest.warns(EnsembleWarning, match="EP0400001B1 has no abstract, description or claims"):
        assert read(EUROPEAN.format(""))[0].text == "Lid"


def test_open_patent_services_and_its_namespace(read):
    assert read("""<fulltext-document xmlns="urn:fulltext"><bibliographic-data>
<publication-reference><document-id><country>WO</country><doc-number>0100001</doc-number>
<kind>A2</kind></document-id></publication-reference></bibliographic-data>
<description lang="EN"><p>One.</p><p>Two.</p></description></fulltext-document>""") == [
        Patent("WO0100001A2", "One.\n\nTwo.", ())
    ]


def test_the_aps_text_format(read):
    lines = """HHHHHT APS1|PATN|WKU  039300017|TTL  A long|      title|INVT|NAM  Roe; Ann|OREF
PAL  Ito, Gene 1:2|     (1970).|BSUM|PAC  FIELD|PAR  Lids.|CLMS|NUM  1.|PAR  1. A lid.
PATN|TTL  Lost|PATN|WKU  D02400013|ABST|PAL  A pot."""
    first, unnumbered, last = read("\r\n".join(f"{s:80}" for s in re.split(r"[|\n]", lines)))
    text = "A long title\n\nFIELD\n\nLids.\n\n1. A lid."
    assert first == Patent("US3930001", text, ("Ito, Gene 1:2 (1970).",))
    assert unnumbered.cause == "in:17: this patent has no number"
    assert last == Patent("USD240001", "A pot.", ())


def test_no_entity_or_dtd_is_loaded(read, here):
    Path("secret").write_text("SECRET")
    Path("absent.dtd").write_text('<!ENTITY own "FROM THE DTD">')
    subset = f'<!ENTITY outer SYSTEM "{(here / "secret").as_uri()}">'
    [patent] = read(grant(body="<p>&outer; &own; &lsqb;1&rsqb;</p>", subset=subset))
    assert patent.text == "Ribozymes\n\n&outer; &own; [1]"


def test_a_huge_listing_is_not_held(here):
    Path("in").write_text(LISTING.format("acgt" * 2_000_000) + grant(), "utf-8")
    tracemalloc.start()
    with pytest.warns(EnsembleWarning):
        patents = patents_in("in")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (patents, peak < 4_000_000) == ([GRANT], True)


@pytest.mark.parametrize("text", ["", "On <us-patent-grant> files.", "<html><p>News</p>", "PATN"])
def test_other_files_hold_no_patents(text):
    assert read_patents(streams.TextStream.of(text, "in")) is None


def test_importing_does_not_load_lxml():
    code = "import sys, ensemble.references.patents; sys.exit('lxml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.filterwarnings("ignore:.*(sequence listing|has no abstract)")
def test_the_public_patents(public_data):
    pages = sorted(public_data.glob("patents/html/*"))
    patents = [patent for page in pages for patent in patents_in(page)]
    assert [patent.number for patent in patents] == [page.name for page in pages]
    assert sum(len(patent.front_page) for patent in patents) == 1119
    grants = [patent for file in public_data.glob("uspto/*") for patent in patents_in(file)]
    assert (len(grants), sum(len(patent.front_page) for patent in grants)) == (30, 306)
    european = [patents_in(file)[0] for file in sorted(public_data.glob("epo/*"))]
    assert [(patent.number, len(patent.front_page)) for patent in european] == [
        ("EP0000002A1", 0),
        ("EP0449582B1", 1),
        ("EP4090146A1", 0),
        ("EP3383757B1", 0),
    ]
