"""Whole processes on large files: `project` beside pandas with crowd-kit; `check` and `convert`."""

import csv
import re
import sys
import tempfile
from pathlib import Path

from common import ENSEMBLE, measure_process, public_data

SYSTEMS = ("uh_ritual", "spinningbytes.txt", "sjtu_adapt.txt", "flytxt", "drexel_cci")
WNUT_TOKENS = 23_394


def enlarge(source: Path, target: Path, copies: int) -> Path:
    """Each copy renames a tenth of its words, so that the vocabulary grows with the file."""
    text = source.read_text("utf-8").strip() + "\n\n"
    with target.open("w", encoding="utf-8") as file:
        for copy in range(copies):
            file.write(re.sub(r"(?m)^(\w{8,})\t", rf"\1_{copy}\t", text))
    return target


def vote_with_crowd_kit(output: str, *files: str) -> None:
    import pandas as pd
    from crowdkit.aggregation import MajorityVote

    options = {"sep": "\t", "quoting": csv.QUOTE_NONE, "keep_default_na": False}
    tables = [pd.read_csv(file, names=["token", "label"], **options) for file in files]
    votes = pd.concat(
        (t[["label"]].assign(task=t.index, worker=worker) for worker, t in enumerate(tables)),
        ignore_index=True,
    )
    voted = tables[0].assign(label=MajorityVote().fit_predict(votes))
    voted.to_csv(output, sep="\t", quoting=csv.QUOTE_NONE, header=False, index=False)


def report(name: str, *command: object) -> None:
    seconds, megabytes = measure_process(command)
    print(f"{name:32} {seconds:6.1f} s {megabytes:7,.0f} MB", flush=True)


def main(scratch: Path) -> None:
    submissions, output = public_data() / "wnut17/submissions", scratch / "output.conll"
    files = [enlarge(submissions / name, scratch / name, 100) for name in SYSTEMS]
    report("project, 5 x 2.3M tokens", *ENSEMBLE, "project", *files, "-o", output)
    report("pandas with crowd-kit", sys.executable, __file__, output, *files)
    for millions in (2, 20):
        copies = round(millions * 1e6 / WNUT_TOKENS)
        large = enlarge(submissions / SYSTEMS[0], scratch / "large.conll", copies)
        report(f"check, {millions}M tokens", *ENSEMBLE, "check", large)
        report(
            f"convert, {millions}M tokens",
            *ENSEMBLE,
            "convert",
            large,
            "-o",
            output,
            "--scheme",
            "BIOES",
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        vote_with_crowd_kit(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder))
