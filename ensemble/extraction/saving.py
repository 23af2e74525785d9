"""A cascade in a folder of its own: its models, combiner and tokeniser, and no labelled data."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from ensemble.combiners.base import Combiner
from ensemble.core.tokenisers import Tokeniser
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.gate import Gate
from ensemble.extraction.members import Member
from ensemble.runs.run_folder import TaggerName
from ensemble.storage.files import replacing
from ensemble.storage.versioned import restore, store

FORMAT_VERSION = 1
_PLAN, _COMBINER, _MODELS = "extractor.json", "combiner.json", "taggers"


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
    plan = _Plan(
        tokeniser,
        tuple(cascade.models),
        cascade.gate,
        cascade.lazy,
        cascade.early_exit,
        cascade.min_probability,
        cascade.split_references,
    )
    with replacing(folder) as draft:
        for name, model in cascade.models.items():
            shutil.copytree(model, draft / _MODELS / name)
        cascade.combiner.save(draft / _COMBINER)
        store(draft / _PLAN, plan, FORMAT_VERSION)


def load_cascade(folder: Path) -> tuple[Cascade, Tokeniser]:
    plan = restore(folder / _PLAN, _Plan, FORMAT_VERSION, "Save it again from its run.")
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
