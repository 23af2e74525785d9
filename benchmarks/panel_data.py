"""Real panels of systems' predictions with their gold, from `panels/` in the public data."""

import gzip
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from common import public_data

from ensemble import Annotation, Corpus
from ensemble.core.corpus import Document
from ensemble.core.tags import decode_tags

PANELS = (
    "wnut17", "hipe-fr", "hipe-en", "masakhane-ewe", "masakhane-kin", "masakhane-mos",
    "weak-bc5cdr", "weak-ncbi", "weak-wikigold",
)  # fmt: skip


class Split(NamedTuple):
    members: dict[str, Annotation]
    gold: Annotation

    def only(self, names: Sequence[str]) -> "Split":
        return Split({name: self.members[name] for name in names}, self.gold)

    def part(self, start: int, end: int) -> "Split":
        """Returns these tokens as an input of their own."""
        positions = np.arange(start, end)
        members = {name: member.take(positions) for name, member in self.members.items()}
        return Split(members, self.gold.take(positions))


@cache
def load(panel: str, split: str = "test") -> Split:
    """Reads a table with the columns `token`, `gold` and one for each system."""
    with gzip.open(
        public_data() / "panels" / panel / f"{split}.tsv.gz", "rt", encoding="utf-8"
    ) as f:
        header, *lines = f.read().split("\n")
    rows, sentences, documents = [], {0}, {0}
    for line in lines:
        if line.startswith("-DOCSTART-"):
            documents.add(len(rows))
        if line and not line.startswith("-DOCSTART-"):
            rows.append(line.split("\t"))
        else:
            sentences.add(len(rows))
    tokens, *columns = zip(*rows, strict=True)
    corpus = Corpus(
        list(tokens),
        np.array(sorted(sentences | {len(rows)})),
        tuple(Document(f"{panel}-{start}", start) for start in sorted(documents - {len(rows)})),
    )
    gold, *members = (decode_tags(corpus, tags).annotation for tags in columns)
    return Split(dict(zip(header.split("\t")[2:], members, strict=True)), gold)


@cache
def fitted_and_scored(panel: str) -> list[tuple[Split, Split]]:
    """Returns dev and test or, where there is no dev, the halves of test both ways round."""
    test = load(panel)
    if (public_data() / "panels" / panel / "dev.tsv.gz").exists():
        return [(load(panel, "dev"), test)]
    corpus = test.gold.corpus
    later = [document.start for document in corpus.documents if document.start >= len(corpus) / 2]
    middle = later[0] if later else int(corpus.sentence_bounds[corpus.sentence_count // 2])
    first, second = test.part(0, middle), test.part(middle, len(corpus))
    return [(first, second), (second, first)]
