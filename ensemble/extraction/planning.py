"""Plans a run's cascade: its members, their order, quantisation, the gate and the early exit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.base import Combiner
from ensemble.combiners.label_maps import has_catch_all
from ensemble.combiners.methods.union import Union
from ensemble.common import machine, progress
from ensemble.common.errors import EnsembleError, suggest, warn
from ensemble.core.overlaps import Overlaps
from ensemble.core.predictions import Predictions
from ensemble.extraction.cascade import Cascade
from ensemble.extraction.early_exit import members_needed_to_exit
from ensemble.extraction.gate import RECALL, Gate
from ensemble.extraction.members import Member
from ensemble.runs.choosing import CombinerRequest, choose_combiner
from ensemble.runs.models import kind_in
from ensemble.runs.run import TrainedRun


@dataclass(frozen=True)
class ExtractionOptions:
    method: str | None = None
    k: int | None = None
    taggers: tuple[str, ...] = ()
    exact: bool = False
    gate_recall: float = RECALL
    min_probability: float | None = None
    overlaps: Overlaps | None = None
    prefer: str | None = None
    types: tuple[str, ...] = ()
    on_gpus: bool | None = None
    """Whether the work will be done on GPUs. By default, whether this machine has any."""


def build_cascade(run: TrainedRun, options: ExtractionOptions, *, raw_text: bool = True) -> Cascade:
    usable = run.text_readers if raw_text else run.taggers
    members = choose_members(run, usable, options.taggers)
    request = CombinerRequest(
        options.method,
        options.k,
        overlaps=options.overlaps,
        prefer=options.prefer,
        types=options.types,
        is_fresh=bool(options.taggers),
    )
    combiner = choose_combiner(request, members, run)
    if not request.named_method and len(members) > 1:
        progress.note(f"combiner: {combiner}")
    cascade = Cascade(combiner, {name: Member(run.model(name)) for name in combiner.taggers})
    if options.exact or _needs_all(combiner) or not cascade.is_costly:
        dev = None if combiner.calibration else _dev(run, combiner, combiner.taggers)
    else:
        gates = _possible_gates(run, usable, combiner)
        dev = _dev(run, combiner, list(dict.fromkeys([*combiner.taggers, *gates])))
        cascade = _with_speed_ups(cascade, run, dev, gates, options)
    cascade = replace(cascade, combiner=_calibrated(cascade, dev) if dev else combiner)
    return replace(
        cascade,
        min_probability=options.min_probability or 0.0,
        split_references=run.record.config.data.split_references,
    )


def live_cascade(combiner: Combiner, members: Mapping[str, Member], exact: bool) -> Cascade:
    """Plans a cascade with no dev data, and so with no speed-up that could change a span."""
    voters = _cheapest_first({name: members[name] for name in combiner.taggers})
    return Cascade(combiner, voters, lazy=not (exact or _needs_all(combiner)))


def choose_members(
    run: TrainedRun, usable: tuple[str, ...], chosen: tuple[str, ...]
) -> tuple[str, ...]:
    if not usable:
        raise EnsembleError(
            f"{run.folder.path}: none of its taggers can read raw text",
            "Use 'ensemble predict' on a file with the columns that they need.",
        )
    for name in chosen:
        if name not in usable:
            fault = "cannot read raw text" if name in run.taggers else "is not in this run"
            raise EnsembleError(f"the tagger {name!r} {fault}", suggest(name, usable))
    if not chosen and (left_out := [name for name in run.taggers if name not in usable]):
        warn(f"left out, as unable to read raw text: {', '.join(left_out)}")
    return tuple(dict.fromkeys(chosen)) or usable


def _dev(run: TrainedRun, combiner: Combiner, names: Sequence[str]) -> LabelledPredictions | None:
    if "dev" not in run.tagged_splits:
        return None
    try:
        dev = run.predictions("dev", only=names, label_map=combiner.label_map)
    except EnsembleError as error:
        warn(f"going on without a gate or probabilities, which are set on dev: {error.cause}")
        return None
    return dev if len(dev.predictions) == len(names) else None


def _possible_gates(run: TrainedRun, usable: tuple[str, ...], combiner: Combiner) -> list[str]:
    """Returns the cheap taggers: those that vote if there are any, since they run anyway."""
    cheap = [name for name in usable if kind_in(run.model(name)).cheap]
    return [name for name in cheap if name in combiner.taggers] or cheap


def _with_speed_ups(
    exact: Cascade,
    run: TrainedRun,
    dev: LabelledPredictions | None,
    gates: list[str],
    options: ExtractionOptions,
) -> Cascade:
    models = dict(exact.models)
    if not (machine.gpus() if options.on_gpus is None else options.on_gpus):
        models = {name: run.quantised(name) or model for name, model in models.items()}
    panel = _cheapest_first({name: Member(model) for name, model in models.items()})
    if dev is None:
        return Cascade(exact.combiner, panel, lazy=True)
    members = dev.predictions.members
    calibrated = (
        Gate.calibrated(name, members[name], dev.require_gold(), options.gate_recall)
        for name in gates
        if members[name].probabilities is not None
    )
    if gate := min(filter(None, calibrated), key=lambda gate: gate.dev_share, default=None):
        panel = {gate.tagger: Member(run.model(gate.tagger))} | panel
    lazy = Cascade(exact.combiner, panel, gate, lazy=True)
    return replace(lazy, early_exit=_early_exit(lazy, dev.predictions, options.gate_recall))


def _cheapest_first(members: Mapping[str, Member]) -> dict[str, Member]:
    return dict(sorted(members.items(), key=lambda item: item[1].rank))


def _needs_all(combiner: Combiner) -> bool:
    """Redaction can spare no span, and a catch-all takes its types from all the others' spans."""
    return isinstance(combiner, Union) or has_catch_all(combiner.label_map)


def _early_exit(cascade: Cascade, dev: Predictions, recall: float) -> int | None:
    combiner, gate = cascade.combiner, cascade.gate
    voters = dev.select([name for name in cascade.members if name in combiner.taggers])
    # A member with no probabilities could not stand in for another.
    if combiner.skips_exactly or voters.with_probabilities != voters.names:
        return None
    everything = np.ones(len(dev.corpus), dtype=bool)
    gated = gate.passes(dev.members[gate.tagger]) if gate else everything
    return members_needed_to_exit(voters, combiner.combine(voters), gated, recall)


def _calibrated(cascade: Cascade, dev: LabelledPredictions) -> Combiner:
    """Calibrates on dev as the cascade would tag it, so that a skip is not taken for an O."""
    combiner = cascade.combiner
    if combiner.calibration and not (cascade.lazy and combiner.skips_exactly):
        return combiner
    predictions = cascade.replay(dev.predictions) if cascade.lazy else dev.predictions
    return combiner.calibrated(predictions, dev.require_gold())
