from pathlib import Path

import click

from ensemble.commands import inputs, options
from ensemble.commands.console import emit, show
from ensemble.storage.paths import stem_of


@click.command()
@click.option("-o", "--output", type=options.PATH, default="report.html", show_default=True)
@inputs.choice
@options.split
@inputs.source
def report(source: inputs.Source, choice: inputs.Choice, split: str | None, output: Path) -> None:
    """Show scores and errors on one offline HTML page.

    A run's combinations are always ranked on dev. Without gold, the page shows how the taggers
    differ from each other.

    \b
    ensemble report --split dev
    ensemble report crf.conll bert.conll --gold gold.conll -o report.html
    """
    from ensemble.reporting.data import ReportData
    from ensemble.reporting.page import render_report

    source.protect(output, choice.combiner_file)
    run, split = source.run, source.split_to_score(split)
    shown = source.predictions(split)
    combiner = choice.combiner(shown.predictions.names, run)
    dev = run.predictions("dev") if run and split in ("test", "final-test") else None
    title = stem_of(source.gold) if source.gold else "Predictions"
    title = f"{run.folder.path.resolve().name}: {split}" if run else title
    emit([render_report(ReportData(title, split, shown, combiner, dev))], output)
    if output != Path("-"):
        show(str(output))
