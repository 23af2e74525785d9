"""The commands that combine predictions, and find the best way to."""

from pathlib import Path
from typing import Any

import click

import ensemble
from ensemble.combiners.base import Combiner
from ensemble.commands import inputs, options
from ensemble.commands.console import STDOUT, destination, say, show_result
from ensemble.search.options import SCORERS, SELECTIONS
from ensemble.storage.output import check_ending


@click.command()
@options.combination
@options.min_probability
@options.split
@options.output("Write the combined tags here.")
@options.output_format("same")
@options.scheme
@options.levels
@options.as_json
@options.predictions
def project(
    output: Path | None,
    format: str | None,
    scheme: str | None,
    levels: int | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Combine the taggers' predictions.

    By default this infers common names for their types, and learns from the predictions whom to
    trust. With --k, a token gets the tag that at least k taggers give, and otherwise O. Without
    FILES this works on a run, with the run's combiner.

    \b
    ensemble project spacy.jsonl gliner.jsonl llm.jsonl -o merged.jsonl
    ensemble project crf.conll flair.conll bert.conll --k 2 --gold gold.conll -o voted.conll
    """
    if as_json and output == STDOUT:
        raise click.UsageError("--json and '-o -' both want stdout.")
    only_tags = output == STDOUT or (flags["files"] and not (output or flags["gold"] or as_json))
    result = ensemble.project(inputs.predictions(flags, output), **flags)
    if output or only_tags:
        ensemble.write(result, destination(output), scheme=scheme, format=format, levels=levels)
    if only_tags:
        say(result.brief())
    else:
        show_result(result, as_json)


@click.command("search-combos")
@click.option(
    "--method",
    type=options.Methods("all"),
    help="A method, or all to cross-validate each.  [default: all; with --size or --k, vote]",
)
@options.prefer
@click.option("--size", type=options.COUNT, help="Try only subsets of this many taggers.")
@click.option("--k", "-k", type=options.COUNT, help="Try only this number of votes.")
@click.option("--top", type=options.COUNT, default=10, help="Combinations to list.  [default: 10]")
@click.option(
    "--select", type=click.Choice(SELECTIONS), default="f1", help="How to pick the winner."
)
@click.option(
    "--test",
    multiple=True,
    type=options.PATH,
    help="A tagger's test predictions, for --select. Repeatable.",
)
@click.option(
    "--scorer", type=click.Choice(SCORERS), default="fast", help="seqeval is a slow check."
)
@options.metric
@options.vote_scheme
@options.overlaps
@options.training_split
@options.output("Write the winner here, for 'project --combiner'.")
@options.as_json
@options.predictions
def search_combos(output: Path | None, as_json: bool, **flags: Any) -> None:
    """Find the best taggers, k and method on dev data.

    On a run the winner is saved, and project, predict and extract then use it.

    \b
    ensemble search-combos dev/*.conll --gold dev.conll
    ensemble search-combos --size 5 --k 3 --select fewest-no-agreements
    """
    source, output = _source_and_output(flags, output)
    flags["test"] = flags["test"] or None
    if isinstance(source, list):
        found = ensemble.search_combos(source, **flags)
    else:
        found = source.search_combos(save=not output, **flags)
    show_result(found, as_json)
    if output:
        _save(found.best.combiner, output)


@click.command()
@click.option(
    "--method",
    type=options.Methods(),
    help="The method to fit.  [default: stack; with no gold, unsupervised]",
)
@options.prefer
@options.metric
@options.overlaps
@options.training_split
@options.output("Write the combiner here.  [default: the run's, or combiner.json]")
@options.text_field
@options.device
@options.as_json
@options.predictions
def fit(output: Path | None, as_json: bool, **flags: Any) -> None:
    """Learn how to combine all the taggers.

    weighted and stack learn from dev data whom to trust, and vote and span learn k.
    unsupervised needs no gold, and on a run it can learn from raw --text.

    \b
    ensemble fit dev/*.conll --gold dev.conll -o combiner.json
    ensemble project test/*.conll --combiner combiner.json -o submission.conll
    ensemble fit --text unlabelled/
    """
    of_raw_text = {name: flags.pop(name) for name in ("text_field", "device")}
    if any(of_raw_text.values()) and (flags["files"] or not flags["text"]):
        raise click.UsageError("--text-field and --device go with raw --text, on a run.")
    output = output or (Path("combiner.json") if flags["files"] else None)
    source, output = _source_and_output(flags, output)
    if isinstance(source, list):
        combiner = ensemble.fit(source, **flags)
    else:
        combiner = source.fit(save=not output, **of_raw_text, **flags)
    show_result(combiner, as_json)
    if output:
        _save(combiner, output)


def _source_and_output(flags: dict[str, Any], output: Path | None) -> tuple[Any, Path | None]:
    """Returns the files or the run, and the combiner's file unless that is the run's own."""
    if output == STDOUT:
        raise click.UsageError("A combiner is written to a file; name one with -o.")
    if output:
        check_ending(output, [".json"])  # Now, and not after a long search.
    others = [*flags["files"], flags["gold"], flags["text"], *flags.get("test", ())]
    source = inputs.predictions(flags)
    run = None if isinstance(source, list) else source
    if run and output and output.resolve() == (run.path / "combiner.json").resolve():
        output = None
    inputs.protect(output, others, run)
    return source, output


def _save(combiner: Combiner, output: Path) -> None:
    combiner.save(output)
    say(f"saved in {output}: {combiner}")
