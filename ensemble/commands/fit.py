from pathlib import Path

import click

from ensemble.combiners.combiner import Combiner, Learned
from ensemble.combiners.methods import LEARNED, METHODS
from ensemble.combiners.search.options import SearchOptions
from ensemble.combiners.search.selection import search
from ensemble.commands import options
from ensemble.commands.console import percent, say, show, show_json, show_table
from ensemble.pipeline.predictions import Predictions


@click.command()
@click.option("--method", type=click.Choice(list(METHODS)), required=True, help="What to fit.")
@options.output("Write the combiner here.  [default: the run's, or combiner.json]")
@options.as_json
@options.source
def fit(source: options.Source, method: str, output: Path | None, as_json: bool) -> None:
    """Learn from dev data how to combine all the taggers.

    weighted and stack learn whom to trust; vote and span learn k.

    \b
    ensemble fit dev/*.conll --gold dev.conll --method stack -o combiner.json
    ensemble project test/*.conll --combiner combiner.json -o submission.conll
    """
    output = output or (None if source.run else Path("combiner.json"))
    source.protect(output)
    dev = source.predictions("dev")
    panel = dev.panel.select(source.run.text_readers) if source.run and not output else dev.panel
    size = None if method in LEARNED else len(panel)
    found = search(panel, dev.require_gold(), SearchOptions(method, size))
    combiner = found.best.combiner
    save(combiner, dev, source, output)

    learned = combiner.explain() if isinstance(combiner, Learned) else {}
    if as_json:
        show_json(found.best.to_json() | {"held_out_f1": found.held_out_f1, "trust": learned})
        return
    show(str(combiner))
    if learned:
        if method == "stack":
            show("The log-odds that a tagger's vote adds to a span of each type:")
        columns = [name or "(unnamed)" for name in next(iter(learned.values()))]
        rows = ([name, *(f"{x:.2f}" for x in row.values())] for name, row in learned.items())
        show_table(["tagger", *columns], rows)
    show(f"F1 {percent(found.best.f1)} as fitted, {percent(found.held_out_f1) or 'not'} held out")


def save(combiner: Combiner, dev: Predictions, source: options.Source, output: Path | None) -> None:
    """Writes a combiner to `output`, or else into the run, for `extract` to use."""
    from ensemble.combiners.storage import SavedCombiner, save_combiner

    if source.run:
        output = output or source.run.folder.combiner_file
        source.run.save(combiner, output)
    elif output:
        save_combiner(SavedCombiner(combiner, dict.fromkeys(dev.panel.names, "")), output)
    if output:
        say(f"saved in {output}: {combiner}")
