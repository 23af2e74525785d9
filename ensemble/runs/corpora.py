"""Downloads public corpora, each pinned to a commit and checked against its hashes."""

import hashlib
import http.client
import tomllib
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, suggest
from ensemble.storage.files import sha256, write_bytes

GITHUB = "https://raw.githubusercontent.com"
_MOST_BYTES = 2**26
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class PublicCorpus:
    credit: str
    terms: str
    source: str
    """The owner, the repository, the commit and the folder."""
    files: dict[str, str]
    """Each file's SHA-256."""

    def download(self, folder: Path, mirror: str = GITHUB) -> list[Path]:
        """Fetches the files that are not there yet. One that was edited is left alone."""
        if not mirror.startswith(("https://", "http://")):
            raise EnsembleError(f"{mirror}: not a web address", "It should begin with https://.")
        for name, expected in progress.tracked("downloading", list(self.files.items())):
            path = folder / name
            if not path.exists():
                write_bytes(path, _get(f"{mirror.rstrip('/')}/{self.source}/{name}", expected))
            elif sha256(path) != expected:
                raise EnsembleError(
                    f"{path}: exists, and differs from the published file",
                    "Move it away, or fetch into another folder with `output`.",
                )
        return [folder / name for name in self.files]


def public_corpus(name: str) -> PublicCorpus:
    corpora = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    if name not in corpora:
        raise EnsembleError(f"unknown corpus {name!r}", suggest(name, corpora))
    return PublicCorpus(**corpora[name])


def _get(url: str, expected: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(_MOST_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise EnsembleError(
            f"{url}: could not be downloaded: {getattr(error, 'reason', error)}",
            "Check the connection and run this again; the finished files are kept.",
        ) from None
    if hashlib.sha256(content).hexdigest() != expected:
        raise EnsembleError(
            f"{url}: its checksum is not the published file's, so it was not saved",
            "Try again. If it persists, a proxy or the mirror is changing the file.",
        )
    return content
