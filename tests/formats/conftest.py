from pathlib import Path

import pytest

from ensemble.formats import read
from ensemble.formats.base import ReadOptions


@pytest.fixture
def load(here):
    """Saves text or bytes under a name, and reads it."""

    def load(content, name="in.conll", **options):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(name, ReadOptions(**options))

    return load


@pytest.fixture(scope="session")
def shown():
    """A reading in one line, such as `La/B-LOC Rioja/I-LOC votes | Soria/B-LOC`."""

    def shown(reading):
        corpus, annotation = reading.corpus, reading.annotation
        tags = ["?"] * len(corpus) if annotation is None else annotation.token_tags()
        words = [f"{w}/{t}".removesuffix("/O") for w, t in zip(corpus.tokens, tags, strict=True)]
        return " | ".join(" ".join(words[start:end]) for start, end in corpus.sentence_ranges())

    return shown
