from dataclasses import asdict
from pathlib import Path

import click

from ensemble.commands import options
from ensemble.commands.console import say, show, show_json, show_table
from ensemble.core.errors import EnsembleError, counted
from ensemble.formats.checks import Summary, find_problems, summarise
from ensemble.formats.files import read_all
from ensemble.formats.reading import ReadOptions
from ensemble.storage.paths import expand, without_companions


@click.command()
@click.argument("files", nargs=-1, type=options.PATH)
@options.config
@options.as_json
@options.reading
def check(
    files: tuple[Path, ...], config: Path | None, as_json: bool, reading: ReadOptions
) -> None:
    """Say what files hold, and what is wrong with them.

    The first is taken as training data, and the others are compared with it. Without FILES this
    checks the config's data.

    \b
    ensemble check train.conll dev.conll test.conll
    """
    sources = {str(file): expand(file) for file in without_companions(files)}
    if not files:
        from ensemble.runs.config import read_config

        experiment = read_config(config or options.DEFAULT_CONFIG)
        sources, reading = experiment.files(), experiment.data.read_options

    readings, errors = {}, []
    for name, paths in sources.items():
        try:
            readings[name] = read_all(paths, name, reading)
        except EnsembleError as error:
            errors.append(str(error))
    summaries, problems = list(map(summarise, readings.values())), list(find_problems(readings))

    if as_json:
        show_json({"files": list(map(asdict, summaries)), "problems": problems, "errors": errors})
    elif summaries:
        _show_summaries(summaries)
        show("\n" + ("\n".join(problems) or "No problems found in these."))
    for message in errors:
        say(f"error: {message}")
    if errors:
        raise EnsembleError(f"could not read {counted(len(errors), 'input')} of {len(sources)}")


def _show_summaries(summaries: list[Summary]) -> None:
    keys = ("format", "encoding", "scheme", "documents", "sentences", "tokens", "skipped_rows")
    rows = [[key.replace("_", " "), *(getattr(s, key) for s in summaries)] for key in keys]
    rows.append(["entities", *(s.entities for s in summaries)])
    for kind in sorted({kind for summary in summaries for kind in summary.by_type}):
        rows.append([f"  {kind or '(unnamed)'}", *(s.by_type.get(kind, 0) for s in summaries)])
    show_table(["", *(summary.name for summary in summaries)], rows)
