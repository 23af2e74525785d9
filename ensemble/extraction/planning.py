"""Chooses a run's committee: who sits on it, in which form, and what saves them work."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ensemble.combiners.combiner import Combiner
from ensemble.core import machine
from ensemble.core.errors import EnsembleError, suggest, warn
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.early_exit import fewest_to_trust
from ensemble.extraction.gate import RECALL, Gate
from ensemble.runs.models import kind_in
from ensemble.runs.run import Run
from ensemble.storage.files import files_in


@dataclass(frozen=True)
class ExtractionOptions:
    method: str | None = None
    k: int | None = None
    taggers: tuple[str, ...] = ()
    exact: bool = False
    gate_recall: float = RECALL


def build_cascade(run: Run, options: ExtractionOptions, *, raw_text: bool = True) -> Cascade:
    able = run.text_readers if raw_text else run.taggers
    members = _members(run, able, options.taggers)
    combiner = run.combiner(
        members, options.method or ("vote" if options.taggers else None), options.k
    )
    models = {name: run.model(name) for name in combiner.taggers}
    exact = Cascade(combiner, models)
    if options.exact or not exact.is_costly:
        return exact

    if not machine.gpus():
        models = {name: run.quantised(name) or model for name, model in models.items()}
    models = dict(sorted(models.items(), key=lambda item: _cost(item[1])))
    if gate := _gate(run, able, models, options.gate_recall):
        models = {gate.tagger: run.model(gate.tagger)} | models
    lazy = Cascade(combiner, models, gate, lazy=True)
    return replace(lazy, early_exit=_early_exit(run, lazy, options.gate_recall))


def _members(run: Run, able: tuple[str, ...], chosen: tuple[str, ...]) -> tuple[str, ...]:
    if not able:
        raise EnsembleError(
            f"{run.folder.path}: none of its taggers can read raw text",
            "Use 'ensemble predict' on a file with the columns that they need.",
        )
    for name in chosen:
        if name not in able:
            fault = "cannot read raw text" if name in run.taggers else "is not in this run"
            raise EnsembleError(f"the tagger {name!r} {fault}", suggest(name, able))
    if not chosen and (left_out := [name for name in run.taggers if name not in able]):
        warn(f"left out, as unable to read raw text: {', '.join(left_out)}")
    return tuple(dict.fromkeys(chosen)) or able


def _cost(model: Path) -> tuple[bool, int]:
    """Size stands in for time, since a timing would let the order differ from day to day."""
    return not kind_in(model).cheap, sum(file.stat().st_size for file in files_in(model))


def _gate(run: Run, able: tuple[str, ...], voters: dict[str, Path], recall: float) -> Gate | None:
    """Of the cheap taggers, the one that lets least through. A voter has to run anyway."""
    cheap = [name for name in able if kind_in(run.model(name)).cheap]
    if not (candidates := [name for name in cheap if name in voters] or cheap):
        return None
    try:
        dev = run.predictions("dev", only=candidates)
    except EnsembleError as error:
        warn(f"going on without a gate, which needs the dev predictions: {error.cause}")
        return None
    gates = (
        Gate.calibrated(name, dev.predictions.members[name], dev.require_gold(), recall)
        for name in dev.predictions.with_probabilities
    )
    return min(filter(None, gates), key=lambda gate: gate.dev_share, default=None)


def _early_exit(run: Run, cascade: Cascade, recall: float) -> int | None:
    combiner, gate = cascade.combiner, cascade.gate
    if type(combiner).undecided is not Combiner.undecided:
        return None  # It knows for certain what can be skipped.
    try:
        dev = run.predictions("dev", only=list(cascade.models)).predictions
    except EnsembleError:
        return None
    voters = dev.select([name for name in cascade.models if name in combiner.taggers])
    if voters.with_probabilities != voters.names:
        return None  # One without them could not stand in for another.
    everything = np.ones(len(dev.corpus), dtype=bool)
    plausible = gate.passes(dev.members[gate.tagger]) if gate else everything
    return fewest_to_trust(voters, combiner.combine(voters), plausible, recall)
