"""Merging with no labels: panels, off-the-shelf taggers, a crowd and language models.

crowd-kit and skweak are measured beside it where they are installed.
"""

import argparse
import itertools
import random
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from unittest import mock

import agreement
import peers
from common import ENSEMBLE, json_rows, measure_process, public_data, write_rows
from panel_data import PANELS, load
from panels import print_table

import ensemble
from ensemble import Annotation
from ensemble.combiners.aligning import align_predictions
from ensemble.combiners.methods.unsupervised import consistency, trust

Members = Mapping[str, Annotation]
BEST, OURS = "best-member", "unsupervised"
CONSTANTS = {"SILENCE": (0.8, 1.0, 1.2), "TEMPERING": (0.5, 0.7, 0.9), "INSIDE": (0, 1.5, 2.5, 3.5)}
RULES = ("vote", "span", "soft", "union")
BERTS = (("bert",), ("distilbert",), ("bert", "distilbert"))
SPACYS = (("spacy-sm",), ("spacy-md",), ("spacy-sm", "spacy-md"))
MIXES = [" + ".join(berts + spacys) for berts in BERTS for spacys in SPACYS]
LANGUAGE_MODELS = ("gpt-4o-mini", "gpt-4o", "llama-405b", "llama-70b")
# spaCy's types by the gold's names. The peers cannot infer this, nor can a member scored alone.
TO_CONLL = (
    {"PERSON": "PER", "GPE": "LOC", "FAC": "LOC"}
    | dict.fromkeys(("NORP", "EVENT", "LANGUAGE", "WORK_OF_ART", "PRODUCT", "LAW"), "MISC")
    | dict.fromkeys(("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"), "O")
)


def merged(members: Members, method: str, **options: object) -> Annotation:
    if method == OURS:  # The default.
        return ensemble.project(members, **options)
    if method in RULES:
        return ensemble.project(members, method=method)
    return peers.installed()[method](align_predictions(members)[0].members)


def scored(members: Members, method: str, measure: Callable[[Annotation], float]) -> float:
    return (
        max(map(measure, members.values())) if method == BEST else measure(merged(members, method))
    )


def span_f1(gold: Annotation, spans: Annotation) -> float:
    return 100 * ensemble.evaluate(spans, gold).f1


@cache
def read(folder: str, name: str) -> Annotation:
    return ensemble.read(public_data() / folder / f"{name}.jsonl.gz")


def panel(name: str, method: str) -> float:
    test = load(name)
    return scored(test.members, method, partial(span_f1, test.gold))


def off_the_shelf(mix: str, method: str) -> float:
    members = {name: read("off-the-shelf", name) for name in mix.split(" + ")}
    measure = partial(span_f1, read("off-the-shelf", "gold"))
    if method == OURS:
        return measure(merged(members, OURS, types=["PER", "LOC", "ORG", "MISC"]))
    return scored({name: own.renamed(TO_CONLL) for name, own in members.items()}, method, measure)


@cache
def crowd() -> tuple[Members, Annotation]:
    """Each worker's labels, on just the documents that they saw, and the gold."""
    records: dict[str, list[dict[str, object]]] = {}
    for document in json_rows(public_data() / "crowds/news.jsonl.gz"):
        for name, rows in {"gold": document["gold"], **document["annotators"]}.items():
            records.setdefault(name, []).extend(
                {"id": f"{document['id']}-{number}", "tokens": tokens, "tags": tags}
                for number, (tokens, tags) in enumerate(
                    zip(document["sentences"], rows, strict=True)
                )
            )
    workers = {name: ensemble.read(own) for name, own in sorted(records.items())}
    return workers, workers.pop("gold")


def crowds(method: str) -> float:
    """No worker saw much, so the best member's figure means little."""
    workers, gold = crowd()
    return scored(workers, method, partial(span_f1, gold))


def language_models(method: str) -> float:
    """F1 over each text's distinct strings and types, since the gold has no offsets."""

    def strings(spans: Annotation) -> set[tuple[str, str, str]]:
        return {
            (
                spans.corpus.document_at(start).id,
                "".join(spans.corpus.tokens[start:end]).lower(),
                kind,
            )
            for start, end, kind in spans.spans()
        }

    def string_f1(spans: Annotation) -> float:
        own, gold = strings(spans), strings(read("language-models", "gold"))
        return 200 * len(own & gold) / (len(own) + len(gold))

    members = {name: read("language-models", name) for name in LANGUAGE_MODELS}
    return scored(members, method, string_f1)


def data_sets() -> dict[str, Callable[[str], float]]:
    """Each data set's F1, as a function of the method."""
    return {name: partial(panel, name) for name in PANELS} | {
        "off-the-shelf": lambda method: fmean(off_the_shelf(mix, method) for mix in MIXES),
        "crowds": crowds,
        "language-models": language_models,
    }


def compare_methods(methods: Sequence[str]) -> None:
    print_table(PANELS, methods, lambda name: (panel(name, method) for method in methods))
    print_table(MIXES, methods, lambda mix: (off_the_shelf(mix, method) for method in methods))
    for name, measure in (("crowds", crowds), ("language-models", language_models)):
        print(f"| `{name}` | {' | '.join(f'{measure(method):.2f}' for method in methods)} |")


def compare_on_subsets(draws: int = 8) -> None:
    """Few taggers leave little to judge by. Each cell is the mean of some random pairs or trios."""

    def row_of(name: str) -> Iterable[float]:
        whole = load(name)
        for size in (2, 3):
            subsets = list(itertools.combinations(whole.members, size))
            splits = [whole.only(names) for names in random.Random(0).sample(subsets, draws)]
            for method in (BEST, OURS):
                yield fmean(scored(s.members, method, partial(span_f1, s.gold)) for s in splits)

    print_table(PANELS, ["best of two", "two merged", "best of three", "three merged"], row_of)


def compare_for_redaction() -> None:
    """The percentage of the gold's characters that each method leaves unmarked."""
    methods = (OURS, *RULES)

    def row_of(name: str) -> Iterable[float]:
        members, gold = load(name)
        for method in methods:
            yield 100 * ensemble.project(members, method=method, gold=gold).to_json()["unmarked"]

    print_table(PANELS, methods, row_of)


def leave_each_out() -> None:
    """Chooses the tuned constants on the other data sets, and scores on this one."""
    f1s = []
    for silence, tempering, inside in itertools.product(*CONSTANTS.values()):
        with (
            mock.patch.multiple(trust, SILENCE=silence, TEMPERING=tempering),
            mock.patch.multiple(consistency, INSIDE=inside),
        ):
            f1s.append({name: measure(OURS) for name, measure in data_sets().items()})

    def row_of(name: str) -> list[float]:
        chosen = max(f1s, key=lambda row: sum(row.values()) - row[name])
        return [chosen[name], min(row[name] for row in f1s)]

    print_table(list(f1s[0]), ["chosen without it", f"worst of {len(f1s)}"], row_of)


def time_many_annotators() -> None:
    """500 annotators, who each saw 1% of a million tokens."""
    with tempfile.TemporaryDirectory() as folder:
        export = write_rows(Path(folder, "export.jsonl"), agreement.records())
        for method in ("vote", OURS):
            options = ["--method", method, "-o", Path(folder, "merged.jsonl")]
            seconds, megabytes = measure_process([*ENSEMBLE, "project", export, *options])
            print(f"{method}: {seconds:.1f} s, {megabytes:.0f} MB")


def main() -> None:
    methods = [BEST, "vote", *peers.installed(), OURS]
    tables = {
        "methods": lambda: compare_methods(chosen.methods),
        "subsets": compare_on_subsets,
        "unmarked": compare_for_redaction,
        "constants": leave_each_out,
        "annotators": time_many_annotators,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=["methods", "subsets"])
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    chosen = parser.parse_args()
    warnings.simplefilter("ignore")
    for table in chosen.tables:
        tables[table]()


if __name__ == "__main__":
    main()
