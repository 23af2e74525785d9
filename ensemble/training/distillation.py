"""The ensemble labels raw text, and one tagger learns from that and from the gold labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ensemble.core import progress
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.errors import EnsembleError
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.passages import batches
from ensemble.extraction.sources import Sources
from ensemble.runs.config import TaggerSpec
from ensemble.runs.run_folder import MemberRecord
from ensemble.storage.files import fingerprint
from ensemble.training.first import FirstTraining
from ensemble.training.job import Job


def label_text(
    cascade: Cascade, tokeniser: Tokeniser, sources: Sources, most_words: int
) -> Annotation:
    parts, words = [], 0
    for batch in batches(sources.passages()):
        corpus = Corpus.concatenate([tokeniser(p.own_text, p.doc).corpus for p in batch])
        corpus = corpus.take(np.arange(min(len(corpus), most_words - words)))
        if len(corpus):
            parts.append(cascade.decide(corpus).combined)
        words += len(corpus)
        progress.report("labelling", sources.bytes_read, sources.size(), f"{words:,} words")
        if words >= most_words:
            break
    progress.report("labelling", 1, 1)
    if not any(map(len, parts)):
        raise EnsembleError(
            "the ensemble finds no entity in this text",
            "Give text like that which it learned from.",
        )
    return Annotation.concatenate(parts)


@dataclass
class Distillation(FirstTraining):
    """A round of one student, which leaves the run's other members as they are."""

    taught: Annotation

    def __post_init__(self) -> None:
        self.described = self.run.read_record()
        self.earlier = self.described.distilled

    def fingerprint(self, member: TaggerSpec) -> str:
        lesson = fingerprint(self.taught.corpus.tokens, self.taught.spans())
        return fingerprint(super().fingerprint(member), lesson)

    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        for job in super().jobs(member):
            yield replace(job, train=Annotation.concatenate([job.train, self.taught]))

    def record(self, finished: dict[str, MemberRecord]) -> None:
        names = [member.name for member in self.members]
        others = {name: kept for name, kept in self.earlier.items() if name not in names}
        self.run.write_record(replace(self.described, distilled=others | finished))
