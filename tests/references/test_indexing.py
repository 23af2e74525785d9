import gzip
import io
import json
import random
import subprocess
import sys
import tarfile
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet
import pytest

from ensemble import references
from ensemble.common import progress
from ensemble.common.errors import EnsembleError, EnsembleWarning
from ensemble.references.index import building, database, merging, schema
from ensemble.references.publications import json_works, read_publications

pytestmark = pytest.mark.usefixtures("here")


def article(pmid, page=None, year=1999, revised=""):
    place = f"<Pagination><MedlinePgn>{page or pmid}</MedlinePgn></Pagination>"
    if str(page).startswith("e"):
        place = f'<ELocationID EIdType="pii">{page}</ELocationID>'
    if revised:
        revised = f"<DateRevised><Year>{revised}</Year><Month>1</Month><Day>9</Day></DateRevised>"
    return f"""<PubmedArticle><MedlineCitation><PMID>{pmid}</PMID>{revised}
    <Article><Journal><JournalIssue>
    <Volume>1</Volume><PubDate><Year>{year}</Year></PubDate></JournalIssue><Title>Gene</Title>
    </Journal>{place}<AuthorList><Author><LastName>Ito</LastName></Author></AuthorList>
    </Article></MedlineCitation></PubmedArticle>"""


def deletion(pmid):
    return f"<DeleteCitation><PMID>{pmid}</PMID></DeleteCitation>"


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    return name


def pubmed(name, *entries):
    return save(name, f"<PubmedArticleSet>{''.join(entries)}</PubmedArticleSet>")


def openalex_work(number):
    return {
        "id": f"https://openalex.org/W{number}",
        "publication_year": 1999,
        "primary_location": {"source": {"display_name": "Gene"}},
        "authorships": [{"author": {"display_name": "Ken Ito"}}],
        "biblio": {"volume": "1", "first_page": str(number)},
    }


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def matches(*pages, year=1999):
    cited = [f"Ito, Gene 1:{page} ({year})" for page in pages]
    return [row["match"] for row in references.link(cited, "index")]


def left_behind():
    return sorted(path.name for path in Path().iterdir())


def test_pubmed_is_read_as_it_comes():
    pubmed("pubmed/baseline/n1.xml.gz", article(1), article(2), article(3, "e01234"))
    pubmed("pubmed/updatefiles/n2.xml.gz", article(22, page=2), deletion(2), deletion(1))
    pubmed("pubmed/updatefiles/n3.xml.gz", article(1))
    save("pubmed/baseline/n1.xml.gz.md5", "MD5(n1.xml.gz)= 0")
    save("pubmed/baseline/README.txt", "Terms and conditions")
    built = references.build_index("pubmed", "index")
    assert (built.works, built.deleted, len(built.passed_over)) == (3, 2, 2)
    assert matches(1, 2, "e01234") == ["1", "22", "3"]
    assert "Deleted 2 withdrawn records" in str(built)


def test_a_later_deletion_spares_a_users_record_with_the_same_id():
    own = {"id": "1", "authors": "Ito", "year": 1999, "journal": "Gene", "volume": 1, "pages": 9}
    with pytest.warns(EnsembleWarning, match="different works have the same id"):
        references.build_index([pubmed("a.xml", article(1)), own], "index")
    references.build_index(pubmed("b.xml", deletion(1)), "index")
    assert matches(1, 9) == [None, "1"]


def own_work(id, page, **more):
    place = {"year": 1999, "journal": "Gene", "volume": 1, "first_page": page}
    return {"id": id, "authors": "Ito", **place, **more}


@pytest.mark.parametrize("together", [True, False])
def test_works_that_two_files_both_number_from_1_stay_apart(together):
    first = save("a.jsonl", lines([own_work(1, 10), own_work(2, 20)]))
    same = own_work(2, 20, journal="Genes", year=2000)
    second = save("b.jsonl", lines([own_work(1, 30), same, own_work(3, 30, issue=2)]))
    if not together:
        references.build_index(first, "index")
    with pytest.warns(EnsembleWarning, match="added to 1 id, as in '1#2'"):
        built = references.build_index([first, second], "index")
    assert (built.records, built.works, matches(10, 20, 30)) == (5, 3, ["1", "2", "1#2"])


def revision(source, page, year_revised):
    """Returns the text of one version of a record, and its id."""
    if source == "pubmed":
        return f"<Set>{article(7, page, revised=year_revised)}</Set>", "7"
    date = year_revised and f"{year_revised}-01-09T10:00:00"
    if source == "openalex":
        work = openalex_work(page) | {"id": "https://openalex.org/W7", "updated_date": date}
        return lines([work]), work["id"]
    work = {"DOI": "10.1000/7", "issued": {"date-parts": [[1999]]}, "author": [{"family": "Ito"}]}
    place = {"container-title": ["Gene"], "volume": "1", "page": str(page)}
    return lines([work | place | {"deposited": {"date-time": date}}]), work["DOI"]


@pytest.mark.parametrize("source", ["pubmed", "openalex", "crossref"])
@pytest.mark.parametrize(
    ("dates", "calls", "kept"),
    [(("", ""), ["ab"], 20), ((2020, 2021), "ab", 20), ((2021, 2020), "ab", 10)],
)
def test_the_latest_revision_replaces_the_others_whole(source, dates, calls, kept):
    for name, page, date in zip("ab", (10, 20), dates, strict=True):
        text, id = revision(source, page, date)
        save(name, text)
    for files in calls:
        built = references.build_index(list(files), "index")
    assert (built.records, matches(kept, 30 - kept)) == (1, [id, None])


def test_workers_keep_the_order_of_revisions_within_and_between_files(monkeypatch):
    monkeypatch.setattr(building, "_MIN_BYTES_FOR_WORKERS", 0)
    first = pubmed("a.xml", *(article(1, page) for page in range(1, 300)), article(2, 400))
    references.build_index([first, pubmed("b.xml", article(2, 401))], "index", jobs=2)
    assert matches(1, 299, 400, 401) == [None, "1", None, "2"]


def test_a_revised_work_keeps_its_id_and_the_records_of_other_sources():
    others = [own_work("mine", 30, pmid=1), {"pmid": 1, "doi": "10.1000/1"}]
    references.build_index([pubmed("a.xml", article(1, 10)), *others], "index")
    built = references.build_index(pubmed("b.xml", article(1, 20)), "index")
    assert (built.added, built.records, matches(10, 20, 30)) == (0, 3, [None, "1", "1"])


def test_a_revision_that_moves_a_record_out_of_the_years_removes_it():
    references.build_index(pubmed("a.xml", article(1), article(2)), "index")
    update = pubmed("b.xml", article(1, year=2005), article(2))
    assert references.build_index(update, "index", years="2010-2020").records == 1
    assert matches(1, 2) == [None, "2"]


@pytest.mark.parametrize("as_frame", [False, True])
def test_openalexs_parquet_keeps_its_pmids(as_frame):
    ids = [[("pmid", "https://pubmed.ncbi.nlm.nih.gov/5")], None]
    table = pa.Table.from_pylist([openalex_work(1), openalex_work(2)])
    table = table.append_column("ids", pa.array(ids, pa.map_(pa.string(), pa.string())))
    pyarrow.parquet.write_table(table, "works.parquet")
    references.build_index(pubmed("a.xml", article(5)), "index")
    references.build_index(table.to_pandas() if as_frame else "works.parquet", "index")
    linked = references.link(["Ito, Gene 1:1 (1999)", "Ito, Gene 1:2 (1999)"], "index")
    found = [(row["match"], row["record"]["authors"]) for row in linked]
    assert found == [("5", ("Ito",)), ("https://openalex.org/W2", ("Ito",))]


def test_openalexs_snapshot_is_read_as_it_comes():
    save("data/works/updated_date=2026-01-01/part_000.gz", lines(map(openalex_work, (1, 2))))
    save("data/works/manifest", '{"entries": []}')
    save("data/authors/updated_date=2026-01-01/part_000.gz", '{"id": "https://openalex.org/A1"}')
    save("data/merged_ids/works/1.csv.gz", "merge_date,id,merge_into_id\n2026-01-01,W2,W1\n")
    assert references.build_index("data", "index").works == 1
    assert matches(1, 2) == ["https://openalex.org/W1", None]


@pytest.mark.parametrize("odd", [{}, {"authorships": None}, {"biblio": []}])
def test_duckdb_reads_openalex_as_python_does(odd, monkeypatch):
    works = [openalex_work(1), openalex_work(2) | odd, openalex_work(3) | {"title": "<i>A</i> b"}]
    path = Path(save("part[1].gz", lines(works)))
    slowly = list(read_publications(path))
    monkeypatch.setattr(json_works, "_FEWEST_BYTES_FOR_DUCKDB", 0)
    if not odd:
        monkeypatch.setattr(json_works, "read_works", None)
    assert list(read_publications(path)) == slowly


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_crossrefs_tar_is_read_as_it_comes(mode):
    with tarfile.open("crossref.tar", mode) as tar:
        for n in (1, 2):
            work = {"DOI": f"10.1000/{n}", "issued": {"date-parts": [[1999]]}}
            packed = gzip.compress(json.dumps({"items": [work]}).encode())
            member = tarfile.TarInfo(f"{n}.json.gz")
            member.size = len(packed)
            tar.addfile(member, io.BytesIO(packed))
    assert references.build_index("crossref.tar", "index").works == 2
    assert references.link("doi:10.1000/2", "index")[0]["match"] == "10.1000/2"


def test_a_spreadsheets_error_is_named_and_read_as_empty():
    save("own.csv", "id,authors,year,journal,volume,pages\na,Ito,1999,Gene,#DIV/0!,5\n")
    with pytest.warns(EnsembleWarning, match=r"own\.csv:2: 'volume' holds #DIV/0!"):
        references.build_index("own.csv", "index")
    assert references.link("Ito, Gene 1:5 (1999)", "index")[0]["record"]["volume"] is None


def test_a_file_is_read_again_only_for_more_years():
    pubmed("a.xml", article(1), article(2, year=2015))
    counts = [
        references.build_index("a.xml", "index", years=years) for years in ("1990-2000", 1999, None)
    ]
    assert [(c.added, c.files_skipped) for c in counts] == [(1, 0), (0, 1), (1, 0)]
    assert matches(2, year=2015) == ["2"]


def test_a_stopped_build_keeps_its_finished_files_and_goes_on():
    files = [pubmed(f"{n}.xml", article(n)) for n in (1, 2)]

    def stop(step):
        if step.task == "indexing":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(stop):
        references.build_index(files, "index")
    with pytest.warns(EnsembleWarning, match="its build was stopped"):
        assert matches(1, 2) == ["1", None]
    built = references.build_index(files, "index")
    assert (built.added, built.files_skipped, matches(1, 2)) == (1, 1, ["1", "2"])
    assert left_behind() == ["1.xml", "2.xml", "index"]


def test_workers_add_files_in_order_up_to_a_damaged_one(monkeypatch):
    monkeypatch.setattr(building, "_MIN_BYTES_FOR_WORKERS", 0)
    files = [pubmed("a.xml", article(1), article(2)), pubmed("b.xml", deletion(1))]
    with pytest.raises(EnsembleError, match=r"c\.xml:\d+: this is not sound XML"):
        references.build_index([*files, pubmed("c.xml", article(3)[:-9])], "index", jobs=2)
    assert matches(1, 2, 3) == [None, "2", None]


def released_index(version):
    stored = Path(__file__).parents[1] / f"release/stored/version-{version}/index.duckdb.gz"
    Path("index").write_bytes(released := gzip.decompress(stored.read_bytes()))
    return released


@pytest.mark.parametrize("old", [1, 2])
def test_an_older_index_is_only_read_by_linking_and_is_migrated_whole_by_adding(old):
    released = released_index(old)

    def contents():
        with database.connected(Path("index"), read_only=True) as connection:
            columns = "COLUMNS('^(n|id|details|by_.*|title|content|work|abbreviation)$')"
            queries = (f"SELECT {columns} FROM {t}" for t in ("records", "merged", "journals"))
            rows = {row for query in queries for row in connection.sql(query).fetchall()}
            return schema.version(connection), rows

    version, before = contents()
    assert references.link("Zuker, NAR 31:3406 (2003)", "index")[0]["match"] == "mfold"
    assert (version, Path("index").read_bytes()) == (old, released)
    references.build_index(pubmed("a.xml", article(1)), "index")
    version, after = contents()
    assert (version, len(after - before), before - after) == (3, 1, set())


def test_pubmeds_records_in_an_older_index_are_replaced_by_revisions_alone():
    released_index(2)
    with duckdb.connect("index") as connection:  # As format 2 stored them, which names no source.
        for n, record in enumerate(read_publications(Path(pubmed("a", *map(article, (1, 1, 2)))))):
            record = record._replace(journal_abbreviation=f"Gene {n}")
            database.stage(connection, schema.RECORD, [schema.row_of(record, 100 + n)])
            keys = ", ".join(map(schema.key, schema.STORED_KEYS.values()))
            connection.execute(
                f"INSERT INTO records SELECT position, id, details, {keys} FROM staged"
            )
        before = database.query_int(connection, "SELECT count(*) FROM records")
    built = references.build_index(pubmed("b.xml", article(2, 20)), "index")
    assert (built.records, matches(1, 2, 20)) == (before, ["1", None, "2"])


@pytest.mark.parametrize("seed", range(3))
def test_chains_of_shared_ids_are_joined_as_by_a_plain_search(seed):
    rng = random.Random(seed)
    edges = [sorted(rng.sample(range(60), 2), reverse=True) for _ in range(45)]
    first = list(range(60))
    for pair in edges:
        low, high = sorted(first[n] for n in pair)
        first = [low if each == high else each for each in first]
    with duckdb.connect() as connection:
        database.stage(connection, {"n": "BIGINT", "first": "BIGINT"}, edges)
        connection.execute("CREATE TEMP TABLE edges AS FROM staged")
        merging.join_chains(connection)
        joined = connection.sql("FROM edges ORDER BY n").fetchall()
    assert joined == [(n, low) for n, low in enumerate(first) if n != low]


def many_works():
    works = ({"id": f"w{n}", "title": random.Random(n).randbytes(300).hex()} for n in range(4000))
    return save("many.jsonl", lines(works))


@pytest.mark.parametrize("damage", ["cut short", "overwritten"])
def test_a_damaged_index_is_an_error_and_is_left_alone(damage, cli):
    references.build_index(pubmed("a.xml", article(1)), "index")
    sound = Path("index").read_bytes()
    damaged = sound[:20_000] + (b"\xff" * (len(sound) - 20_000) if damage == "overwritten" else b"")
    Path("index").write_bytes(damaged)
    save("cited.txt", "Ito, Gene 1:1 (1999)")
    for command in (("link", "cited.txt", "--index"), ("index", "a.xml", "-o")):
        assert "index: damaged" in cli("refs", *command, "index", status=1).stderr
    assert Path("index").read_bytes() == damaged


def test_too_little_memory_is_not_taken_for_a_lock(cli):
    references.build_index(pubmed("a.xml", article(1)), "index")
    failed = cli("refs", "index", many_works(), "-o", "index", "--memory-limit", "2MB", status=1)
    assert "index: memory ran out" in failed.stderr
    assert "--memory-limit" in failed.stderr
    assert matches(1) == ["1"]


def in_another_process(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_is_an_error_and_the_build_goes_on_afterwards():
    references.build_index(many_works(), "index")
    files = [pubmed("a.xml", article(1)), pubmed("b.xml", article(2))]
    stderr = in_another_process(
        f"""import resource
from ensemble.commands import main
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
main(["refs", "index", *{files}, "-o", "index"])"""
    )
    assert stderr.startswith("error: index: the disk is full")
    assert references.build_index(files, "index").works == 4002
    assert left_behind() == ["a.xml", "b.xml", "index", "many.jsonl"]


def test_an_index_that_another_program_holds_is_an_error():
    references.build_index(pubmed("a.xml", article(1)), "index")
    with duckdb.connect("index"):
        stderr = in_another_process("from ensemble.references import link; link('a', 'index')")
    assert "index: another program is using it" in stderr
