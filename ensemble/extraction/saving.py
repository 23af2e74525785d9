"""A cascade in a folder of its own: its models, combiner and tokeniser, and no labelled data."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ensemble.combiners.base import Combiner
from ensemble.common.errors import EnsembleError
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.gate import Gate
from ensemble.extraction.members import Member
from ensemble.extraction.unfitted import ByDocument
from ensemble.runs.config import TAGGER_NAME
from ensemble.runs.kinds import kind_of
from ensemble.runs.models import save_tagger, verified_files
from ensemble.runs.run_folder import EXPORT_FILE, TaggerName
from ensemble.storage.files import replacing
from ensemble.storage.versioned import restore, store

FORMAT_VERSION = 1
_COMBINER, _MODELS = "combiner.json", "taggers"


@dataclass(frozen=True)
class _Plan:
    """The tokeniser, and the fields of a `Cascade` that have no file of their own."""

    tokeniser: Tokeniser
    taggers: tuple[TaggerName, ...]
    gate: Gate | None
    lazy: bool
    early_exit: int | None
    min_probability: float
    split_references: bool


def save_cascade(cascade: Cascade, tokeniser: Tokeniser, folder: Path) -> None:
    for name in cascade.members:
        if not re.fullmatch(TAGGER_NAME, name):
            raise EnsembleError(f"{name!r} cannot name a folder", "Use letters, digits, - and _.")
    kinds = {name: _kind(name, own) for name, own in cascade.members.items() if not own.folder}
    if isinstance(cascade.combiner, ByDocument):
        raise EnsembleError("some members do not say which types they give", "Call `fit` first.")
    plan = _Plan(
        tokeniser,
        tuple(cascade.members),
        cascade.gate,
        cascade.lazy,
        cascade.early_exit,
        cascade.min_probability,
        cascade.split_references,
    )
    with replacing(folder) as draft:
        for name, member in cascade.members.items():
            _save_member(member, kinds.get(name, ""), draft / _MODELS / name)
        cascade.combiner.save(draft / _COMBINER)
        store(draft / EXPORT_FILE, plan, FORMAT_VERSION)


def is_export(folder: Path) -> bool:
    return (folder / EXPORT_FILE).is_file()


def require_replaceable(folder: Path) -> None:
    """Raises an error if saving here would delete anything but an earlier export."""
    if not folder.exists():
        return
    ours = {EXPORT_FILE, _COMBINER, _MODELS} if is_export(folder) else set()
    if not folder.is_dir() or any(path.name not in ours for path in folder.iterdir()):
        raise EnsembleError(
            f"{folder}: holds what is no part of an export", "Name a new or an empty folder."
        )


def _kind(name: str, member: Member) -> str:
    if (kind := kind_of(member.tagger)) is None:
        raise EnsembleError(
            f"{name}: is your own code, and an export holds none",
            "Use a gazetteer for lists and patterns, or install it as a kind of tagger.",
        )
    return kind


def _save_member(member: Member, kind: str, folder: Path) -> None:
    if member.folder is None:
        with member.in_use() as tagger:
            save_tagger(tagger, kind, "", folder)
        return
    # The modes stay behind, so that a copy of a read-only model can be replaced.
    for file in verified_files(member.folder):
        (copy := folder / file.relative_to(member.folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def load_cascade(folder: Path) -> tuple[Cascade, Tokeniser]:
    plan = restore(folder / EXPORT_FILE, _Plan, FORMAT_VERSION, "Save it again from its run.")
    cascade = Cascade(
        Combiner.load(folder / _COMBINER),
        {name: Member(folder / _MODELS / name) for name in plan.taggers},
        plan.gate,
        plan.lazy,
        plan.early_exit,
        plan.min_probability,
        plan.split_references,
    )
    return cascade, plan.tokeniser
