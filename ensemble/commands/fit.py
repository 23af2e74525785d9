from pathlib import Path

import click

from ensemble.combiners.combiner import Learned
from ensemble.combiners.predictions import Predictions
from ensemble.combiners.registry import learner, methods
from ensemble.commands import inputs, options
from ensemble.commands.choosing import Destination
from ensemble.commands.console import percent, show, show_json, show_table
from ensemble.search.options import SearchOptions
from ensemble.search.results import Search
from ensemble.search.selection import search


@click.command()
@click.option("--method", type=click.Choice(list(methods())), required=True, help="What to fit.")
@options.training_split
@options.output("Write the combiner here.  [default: the run's, or combiner.json]")
@options.as_json
@inputs.source
def fit(
    source: inputs.Source, method: str, split: str | None, output: Path | None, as_json: bool
) -> None:
    """Learn from dev data how to combine all the taggers.

    weighted and stack learn whom to trust; vote and span learn k.

    \b
    ensemble fit dev/*.conll --gold dev.conll --method stack -o combiner.json
    ensemble project test/*.conll --combiner combiner.json -o submission.conll
    """
    destination = Destination.of(source, output or (None if source.run else Path("combiner.json")))
    dev = source.to_learn_from(split)

    def fit_to(predictions: Predictions) -> Search:
        size = None if learner(method) else len(predictions)
        return search(predictions, dev.require_gold(), SearchOptions(method, size))

    found = fit_to(dev.predictions)
    combiner = found.best.combiner
    trust = combiner.explain() if isinstance(combiner, Learned) else {}
    if as_json:
        show_json(found.best.to_json() | {"held_out_f1": found.held_out_f1, "trust": trust})
    else:
        _show_fitted(found, trust)
    destination.save(combiner, dev.predictions, lambda fewer: fit_to(fewer).best.combiner)


def _show_fitted(found: Search, trust: dict[str, dict[str, float]]) -> None:
    show(str(found.best.combiner))
    if found.best.method == "stack":
        show("The log-odds that a tagger's vote adds to a span of each type:")
    if trust:
        columns = [name or "(unnamed)" for name in next(iter(trust.values()))]
        rows = ([name, *(f"{x:.2f}" for x in row.values())] for name, row in trust.items())
        show_table(["tagger", *columns], rows)
    show(f"F1 {percent(found.best.f1)} as fitted, {percent(found.held_out_f1) or 'not'} held out")
