"""How well `probability` comes true on held-out text, and what combining CRFs gains.

Every combiner is fitted to one input and applied to another. The CRFs are trained once.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from common import public_data, train
from panel_data import PANELS, Split, fitted_and_scored

import ensemble
from ensemble.combiners.confidence import span_confidence
from ensemble.scoring.calibration import reliability

METHODS = ("vote", "span", "soft", "weighted", "stack")
ENOUGH_ENTITIES = 1000
CRFS = {
    "all": {"features": ["words", "shapes", "affixes"], "scheme": "BIO", "window": 1},
    "no-affixes": {"features": ["words", "shapes"], "scheme": "IOE2", "window": 2},
    "no-words": {"features": ["shapes", "affixes"], "scheme": "IO", "window": 1},
}


def spanish_crfs() -> tuple[Split, Split]:
    """Returns the CRFs' predictions on dev and on test, with their probabilities."""
    files = {"train": "esp.train", "dev": "esp.testa", "test": "esp.testb"}
    data = {split: [public_data() / "conll2002-es" / name] for split, name in files.items()}
    taggers = {name: {"kind": "crf", **keys} for name, keys in CRFS.items()}
    run = train("spanish-crfs", data, taggers)
    dev, test = (
        Split(
            {name: ensemble.read(run / "predictions" / split / f"{name}.conll") for name in CRFS},
            ensemble.read(data[split][0]),
        )
        for split in ("dev", "test")
    )
    return dev, test


def quarters(split: Split) -> Iterator[Split]:
    """Yields four parts with about as many entities each."""
    sentences = split.gold.corpus.sentence_bounds
    cuts = split.gold.starts[len(split.gold) * np.arange(1, 4) // 4]
    bounds = [0, *sentences[np.searchsorted(sentences, cuts)], sentences[-1]]
    return map(split.part, bounds[:-1], bounds[1:])


def with_less(split: Split, *, scores: bool) -> Split:
    """Returns the members as tools that give only spans, with or without a score for each."""
    members = {}
    for name, member in split.members.items():
        own = (
            span_confidence(member, member.starts, member.ends, member.type_ids) if scores else None
        )
        members[name] = ensemble.Annotation.from_spans(member.corpus, member.spans(), scores=own)
    return Split(members, split.gold)


def applied(method: str, fitted: Split, scored: Split) -> ensemble.Annotation:
    """Returns the output on `scored`. The method `lone` is the first member by itself."""
    taggers = list(fitted.members)[: 1 if method == "lone" else None]
    dev, test = ({name: split.members[name] for name in taggers} for split in (fitted, scored))
    combiner = ensemble.fit(dev, fitted.gold, method="vote" if method == "lone" else method)
    return ensemble.project(test, combiner=combiner)


def print_row(title: str, fitted: Split, errors: Sequence[float | None]) -> None:
    cells = ("" if error is None else f"{error:.3f}" for error in errors)
    print(f"| {title} | {len(fitted.gold):,} | {' | '.join(cells)} |", flush=True)


def error(output: ensemble.Annotation, scored: Split) -> float | None:
    return None if output.span_probabilities is None else reliability(output, scored.gold).error


def main() -> None:
    warnings.simplefilter("ignore")
    dev, test = spanish_crfs()
    columns = ("lone", *METHODS)
    header = f"A lone CRF | {' | '.join(f'`{method}`' for method in METHODS)} |"
    print(f"| The CRFs give | {header}\n|---|{'--:|' * 6}")
    for title, fitted, scored in (
        ("Tags", with_less(dev, scores=False), with_less(test, scores=False)),
        ("Span scores", with_less(dev, scores=True), with_less(test, scores=True)),
        ("Probabilities", dev, test),
    ):
        outputs = [applied(method, fitted, scored) for method in columns]
        f1 = (f"{100 * ensemble.evaluate(output, test.gold).f1:.2f}" for output in outputs)
        print(f"| {title} | {' | '.join(f1)} |", flush=True)

    print(f"\n| Fitted on | Entities | {header}\n|---|{'--:|' * 7}")
    print_row("Spanish dev", dev, [error(output, test) for output in outputs])
    for number, part in enumerate(quarters(dev), start=1):
        errors = [error(applied(method, part, test), test) for method in columns]
        print_row(f"Spanish dev, quarter {number}", part, errors)
    for panel in PANELS:
        pairs = fitted_and_scored(panel)
        titles = ("first half", "second half") if len(pairs) > 1 else ("dev",)
        for title, (fitted, scored) in zip(titles, pairs, strict=True):
            if len(fitted.gold) >= ENOUGH_ENTITIES:
                errors = [error(applied(method, fitted, scored), scored) for method in METHODS]
                print_row(f"`{panel}`, {title}", fitted, [None, *errors])


if __name__ == "__main__":
    main()
