from dataclasses import asdict
from pathlib import Path

import click

from ensemble.combiners.aligning import LabelledPredictions, name_files
from ensemble.combiners.combiner import Combiner
from ensemble.combiners.diversity import Diversity, measure_diversity
from ensemble.combiners.predictions import Predictions
from ensemble.combiners.registry import methods
from ensemble.commands import inputs, options
from ensemble.commands.choosing import Destination
from ensemble.commands.console import percent, show, show_json, show_table
from ensemble.core.errors import counted
from ensemble.core.schemes import Scheme
from ensemble.scoring.folds import Parts, folds
from ensemble.search.options import SCORERS, SELECTIONS, SearchOptions
from ensemble.search.results import Combination, Search
from ensemble.search.selection import search


@click.command("search-combos")
@click.option(
    "--method",
    type=click.Choice([*methods(), "all"]),
    help="all compares the methods on held-out folds.  [default: vote; on a run, all]",
)
@click.option("--size", type=click.IntRange(1), help="Only subsets of this many taggers.")
@click.option("--k", "-k", type=click.IntRange(1), help="Only this k.")
@click.option("--top", type=click.IntRange(1), default=10, help="How many to list.  [default: 10]")
@click.option(
    "--select", type=click.Choice(SELECTIONS), default="f1", help="How to pick the winner."
)
@click.option("--test", multiple=True, type=options.PATH, help="A tagger's test predictions.")
@click.option(
    "--scorer", type=click.Choice(SCORERS), default="fast", help="seqeval is a slow check."
)
@options.vote_scheme
@options.training_split
@options.output("Write the winner here, for 'project --combiner'.")
@options.as_json
@inputs.source
def search_combos(
    source: inputs.Source,
    method: str | None,
    size: int | None,
    k: int | None,
    top: int,
    select: str,
    test: tuple[Path, ...],
    scorer: str,
    vote_scheme: Scheme,
    split: str | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Find the best taggers, k and method on dev data.

    On a run the winner is saved, and project, predict and extract then use it.

    \b
    ensemble search-combos dev/*.conll --gold dev.conll
    ensemble search-combos --size 5 --k 3 --select fewest-no-agreements
    """
    run = source.run
    destination = Destination.of(source, output, *test)
    narrowed = size or k or select != "f1" or scorer != "fast"
    method = method or ("all" if run and not narrowed else "vote")
    wanted = SearchOptions(method, size, k, top, select, scorer, vote_scheme.name)
    dev = source.to_learn_from(split)
    gold = dev.require_gold()
    on_test = (
        LabelledPredictions.read(name_files(test), None, source.reading).predictions
        if test
        else None
    )
    if run and select != "f1" and not test:
        on_test = run.predictions("test", with_gold=False).predictions.select(dev.predictions.names)

    def best_of(fewer: Predictions) -> Combiner:
        return search(fewer, gold, wanted, on_test and on_test.select(fewer.names)).best.combiner

    found = search(dev.predictions, gold, wanted, on_test)
    diversity = measure_diversity(dev.predictions, gold)
    if as_json:
        show_json(found.to_json() | asdict(diversity))
    else:
        _show_diversity(diversity)
        _show_search(found, folds(gold))
    destination.save(found.best.combiner, dev.predictions, best_of)


def _show_diversity(diversity: Diversity) -> None:
    taggers = diversity.contributions
    numbers = [f"vs {number}" for number in range(1, len(taggers) + 1)]
    show_table(
        ["tagger", "F1", "vote without it", "only finder", *numbers],
        (
            [
                f"{n} {name}",
                percent(t.f1),
                percent(t.f1_without),
                t.only_finder,
                *t.disagreements.values(),
            ]
            for n, (name, t) in enumerate(taggers.items(), start=1)
        ),
    )
    show(
        f"Vote of all, at its best k: {percent(diversity.f1_of_all)}. "
        f"Oracle: {percent(diversity.oracle_f1)}. 'vs' counts the tokens on which two differ.\n"
    )


def _show_search(found: Search, held_out: Parts) -> None:
    header = ["method", "k", "dev F1", "no-agreements", "disagreements", "taggers"]
    listed = found if len(found.combinations) > 1 else found.methods.get("vote", found)
    on_test = ["test no-agreements"] * (found.best.test_no_agreements is not None)
    rows = ([*[c.test_no_agreements] * len(on_test), *_row(c)] for c in listed.combinations)
    show_table(on_test + header, rows, left=(len(on_test), len(on_test) + 5))
    how = "" if listed.exhaustive else " in a beam search"
    show(f"Scored {counted(listed.evaluated, 'combination')} of a subset and a k{how}.\n")
    if found.methods:
        rows = ([percent(s.held_out_f1), *_row(s.best)] for s in found.methods.values())
        show_table(["held-out F1", *header], rows, left=(1, 6))
        show()
    show(f"Best: {found.best.combiner}")
    if found.held_out_f1 is not None:
        show(
            f"Held-out F1 {percent(found.held_out_f1)}: the whole selection, cross-validated over "
            f"{len(held_out.bounds) - 1} folds of {held_out.unit}s. Expect this, not the dev F1."
        )


def _row(c: Combination) -> list[object]:
    return [c.method, c.k, percent(c.f1), c.no_agreements, c.disagreements, ", ".join(c.taggers)]
