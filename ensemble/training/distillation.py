"""Knowledge distillation: a student learns from the ensemble's labels, and any gold ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from ensemble.common.errors import EnsembleError, counted, suggest, warn
from ensemble.common.results import Result, Table, duration
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import BIOES, TOKENS
from ensemble.runs.config import TAGGER_NAME, TaggerSpec
from ensemble.runs.kinds import tagger_class
from ensemble.runs.models import read_manifest
from ensemble.runs.run import TrainedRun
from ensemble.runs.run_folder import MemberRecord
from ensemble.storage.files import fingerprint
from ensemble.training.first import FirstTraining
from ensemble.training.job import Job
from ensemble.training.stage import TrainingResult

_TRANSFORMER_KINDS = ("transformer", "pretrained", "pipeline")
_PHRASE_WORDS = 8


@dataclass(frozen=True)
class Distillation(Result):
    """How the student's training went, and how much model-labelled text it learned from."""

    student: TrainingResult
    words: int
    entities: int

    def to_json(self) -> dict[str, Any]:
        return self.student.to_json("dev") | {"words": self.words, "entities": self.entities}

    def blocks(self) -> Iterator[Table]:
        student = self.student
        row = [student.member.name, student.member.kind, *student.score_cells()]
        header = ["tagger", "kind", "dev P", "dev R", "dev F1", "training"]
        yield Table(header, [[*row, duration(student.seconds)]], left=(0, 1)).trimmed()


def student_spec(run: TrainedRun, name: str, like: str | None) -> TaggerSpec:
    """Returns a new member with the settings of the member `like`.

    By default it is a CRF, with the input embeddings of the run's largest transformer if any.
    """
    config = run.config
    members = {member.name: member for member in config.members}
    if not re.fullmatch(TAGGER_NAME, name) or name.casefold() in map(str.casefold, members):
        raise EnsembleError(
            f"{name!r} cannot name the new member",
            "Use letters, digits, '-' and '_', in a name that the config does not have.",
        )
    if like is None:
        scheme = TOKENS if config.data.task == "tokens" else BIOES
        keys = {"scheme": scheme.name, "embeddings": _largest_transformer(run)}
        return TaggerSpec(name, "crf", tagger_class("crf").Settings.model_validate(keys))
    learners = [other for other, member in members.items() if member.learns]
    if like not in learners:
        remedy = suggest(like, learners) if learners else "Leave `like` out, for a CRF."
        raise EnsembleError(f"{like!r} is not a member that learns", remedy)
    return replace(members[like], name=name)


def _largest_transformer(run: TrainedRun) -> str | None:
    """Returns its folder. It knows the text's language, and needs no download."""
    folders = [run.model(name) for name in run.text_readers]
    weights = [
        file
        for folder in folders
        if read_manifest(folder).kind in _TRANSFORMER_KINDS
        for file in sorted(folder.rglob("model.safetensors"))
        if file.with_name("tokenizer.json").exists()
    ]
    if not (weights and find_spec("tokenizers")):
        return None
    return str(max(weights, key=lambda file: file.stat().st_size).parent.resolve())


def without_dev(corpora: Iterable[Corpus], dev: Corpus) -> Iterator[Corpus]:
    """Leaves out the sentences that share a phrase with dev, however either was tokenised.

    The teachers' combiner learned dev's labels. A student that had them too would be flattered
    there, and then trusted too far by the next combiner.
    """
    known = {phrase for sentence in dev.sentences() for phrase in _phrases(sentence)}
    left_out = 0
    for corpus in corpora:
        is_new = [known.isdisjoint(_phrases(sentence)) for sentence in corpus.sentences()]
        left_out += is_new.count(False)
        if any(is_new):
            yield corpus.take(np.flatnonzero(np.repeat(is_new, np.diff(corpus.sentence_bounds))))
    if left_out:
        warn(f"left out {counted(left_out, 'sentence')} of the text, for being in dev")


def _phrases(sentence: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Returns every run of eight words, or all the words of a shorter sentence."""
    words = re.findall(r"\w+", " ".join(sentence))
    return zip(*(words[start:] for start in range(min(len(words), _PHRASE_WORDS))), strict=False)


@dataclass
class StudentTraining(FirstTraining):
    """A stage of one student, which leaves the run's other members as they are."""

    pseudo_labels: Annotation

    def __post_init__(self) -> None:
        self.run_record = self.folder.read_record()
        self.earlier = self.run_record.distilled

    def fingerprint(self, member: TaggerSpec) -> str:
        data_hash = fingerprint(self.pseudo_labels.corpus.tokens, self.pseudo_labels.spans())
        return fingerprint(super().fingerprint(member), data_hash)

    def jobs(self, member: TaggerSpec) -> Iterator[Job]:
        for job in super().jobs(member):
            gold = [job.train] if len(job.train.corpus) else []
            yield replace(job, train=Annotation.concatenate([*gold, self.pseudo_labels]))

    def record(self, finished: dict[str, MemberRecord]) -> None:
        names = [member.name for member in self.members]
        others = {name: kept for name, kept in self.earlier.items() if name not in names}
        self.folder.write_record(replace(self.run_record, distilled=others | finished))
