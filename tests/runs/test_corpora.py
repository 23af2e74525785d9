import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from ensemble.runs import corpora
from ensemble.storage.files import sha256

FILES = {"train": b"a O\n", "more/dev": b"b O\n"}


@pytest.fixture
def fetch(cli, here, monkeypatch):
    """Fetches a small corpus from a server on loopback, which serves the folder `served`."""
    for name, content in FILES.items():
        (path := here / "served/repo" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    toy = corpora.PublicCorpus("By us", "CC0", "repo", hashes)
    monkeypatch.setattr(corpora, "public_corpus", lambda _: toy)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(SimpleHTTPRequestHandler, "log_message", lambda *_: None)
    handler = partial(SimpleHTTPRequestHandler, directory=here / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield partial(cli, "fetch", "toy", "--mirror", f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()


def test_downloads_once_and_shows_the_terms(fetch):
    assert "By us\nTerms: CC0" in fetch().stderr
    Path("served/repo/train").unlink()
    assert fetch().stdout.split() == [str(Path("toy", name)) for name in FILES]
    assert {name: Path("toy", name).read_bytes() for name in FILES} == FILES


@pytest.mark.parametrize(
    ("damage", "message"),
    [(Path.unlink, "could not be downloaded"), (lambda p: p.write_text("x"), "checksum")],
)
def test_a_missing_or_corrupted_file_is_not_saved(fetch, damage, message):
    damage(Path("served/repo/more/dev"))
    assert message in fetch("-o", "out", status=1).stderr
    assert [path.name for path in Path("out").rglob("*")] == ["train"]


def test_an_edited_file_is_left_alone(fetch):
    fetch()
    Path("toy/train").write_text("mine")
    assert "differs from the published file" in fetch(status=1).stderr
    assert Path("toy/train").read_text() == "mine"


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(corpora.EnsembleError, match="Did you mean 'wnut17'"):
        corpora.public_corpus("wnut")


@pytest.mark.parametrize("folder", ["wnut17", "conll2002-es", "patents/labelled"])
def test_the_pinned_hashes_are_the_published_files(public_data, folder):
    files = corpora.public_corpus(folder.split("/")[0]).files
    assert {name: sha256(public_data / folder / name) for name in files} == files


def test_grobids_hashes_are_its_published_files(public_data):
    with tarfile.open(public_data / "grobid-patents/originals.tar.xz") as archive:
        published = {
            Path(file.name).name: hashlib.sha256(archive.extractfile(file).read()).hexdigest()
            for file in archive
            if file.isfile()
        }
    assert corpora.public_corpus("grobid-patents").files == published
