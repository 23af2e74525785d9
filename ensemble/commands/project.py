from pathlib import Path
from typing import Any

import click

from ensemble.combiners.aligning import LabelledPredictions
from ensemble.combiners.combiner import Combiner
from ensemble.commands import inputs, options
from ensemble.commands.console import deliver, percent, say, show, show_json, show_table
from ensemble.core.annotation import Annotation
from ensemble.core.schemes import Scheme
from ensemble.scoring.scores import score

_COUNTS = ("entities", "no_agreements", "disagreements")
_SCORES = ("precision", "recall", "f1")


@click.command()
@inputs.choice
@options.split
@options.output("Write the combined tags here.")
@options.output_format
@options.scheme
@options.as_json
@inputs.source
def project(
    source: inputs.Source,
    choice: inputs.Choice,
    split: str | None,
    output: Path | None,
    output_format: str | None,
    scheme: Scheme | None,
    as_json: bool,
) -> None:
    """Combine the taggers' predictions.

    By default a token gets the tag that at least k taggers give, and otherwise O. Without FILES
    this works on a run, and uses its saved combiner unless --k or --method is given.

    \b
    ensemble project crf.conll flair.conll bert.conll --k 2 --gold gold.conll -o voted.conll
    """
    source.protect(output, choice.combiner_file)
    if as_json and output == Path("-"):
        raise click.UsageError("--json and '-o -' both want stdout.")
    splits = source.splits(split)
    by_split = {name: source.predictions(name) for name in splits}
    last = by_split[splits[-1]]
    combiner = choice.combiner(last.predictions.names, source.run)
    combined = {name: combiner.combine(p.predictions) for name, p in by_split.items()}

    only_tags = output == Path("-") or not (
        output or last.gold is not None or source.run or as_json
    )
    if output or only_tags:
        deliver(last.for_output(combined[splits[-1]]), output, scheme or last.scheme, output_format)
    summaries = {name: _summary(combiner, p, combined[name]) for name, p in by_split.items()}
    if only_tags:
        counts = (f"{key.replace('_', '-')} {summaries[splits[-1]][key]:,}" for key in _COUNTS)
        say(f"{combiner}: {', '.join(counts)}")
    elif as_json:
        described = {"method": combiner.method, "taggers": combiner.taggers, "k": combiner.quorum}
        show_json(described | ({"splits": summaries} if source.run else summaries[""]))
    else:
        show(str(combiner))
        _show_summaries(summaries)


def _summary(
    combiner: Combiner, labelled: LabelledPredictions, combined: Annotation
) -> dict[str, Any]:
    summary: dict[str, Any] = {"entities": len(combined)}
    summary |= combiner.agreement(labelled.predictions)._asdict()
    if labelled.gold is not None:
        scores = score(combined, labelled.gold)
        summary |= {key: getattr(scores, key) for key in _SCORES}
    return summary


def _show_summaries(summaries: dict[str, dict[str, Any]]) -> None:
    header = ["split", "entities", "no-agreements", "disagreements", "P", "R", "F1"]
    rows = [
        [split, *(summary[key] for key in _COUNTS), *(percent(summary.get(key)) for key in _SCORES)]
        for split, summary in summaries.items()
    ]
    filled = [column for column in range(len(header)) if any(row[column] != "" for row in rows)]
    show_table([header[c] for c in filled], ([row[c] for c in filled] for row in rows), left=())
