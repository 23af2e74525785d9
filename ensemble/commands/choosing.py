"""What `fit` and `search-combos` share: where the chosen combiner goes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click

from ensemble.combiners.combiner import Combiner
from ensemble.combiners.predictions import Predictions
from ensemble.commands.console import say
from ensemble.commands.inputs import Source


@dataclass(frozen=True)
class Destination:
    """A file, or else the run's own combiner, or else nowhere."""

    source: Source
    file: Path | None

    @classmethod
    def of(cls, source: Source, output: Path | None, *others: Path) -> "Destination":
        if output == Path("-"):
            raise click.UsageError("A combiner is written to a file; name one with -o.")
        if output and source.run and output.resolve() == source.run.folder.combiner_file.resolve():
            output = None
        source.protect(output, *others)
        return cls(source, output)

    def save(
        self, winner: Combiner, dev: Predictions, choose: Callable[[Predictions], Combiner]
    ) -> None:
        """`choose` picks again, from fewer taggers, if `extract` could not use the winner."""
        from ensemble.combiners.storage import SavedCombiner, save_combiner

        run, path = self.source.run, self.file
        offered = run.fingerprints if run else dict.fromkeys(dev.names, "")
        if path:
            save_combiner(SavedCombiner(winner, offered), path)
        elif run:
            if run.text_readers and not set(winner.taggers) <= set(run.text_readers):
                say("extract needs taggers that read raw text, so it gets the best of those")
                winner = choose(dev.select(run.text_readers))
            with run.folder.locked():
                path = run.folder.combiner_file
                save_combiner(SavedCombiner(winner, offered), path)
        if path:
            say(f"saved in {path}: {winner}")
