"""Whole processes on large files: `project` beside pandas with crowd-kit; `check` and `convert`.

python benchmarks/large_files.py [CHECKOUT]

With the folder of another version of this project, each job runs there too.
"""

import csv
import importlib.util
import re
import sys
import tempfile
from pathlib import Path

from common import ENSEMBLE, measure_process, public_data

SYSTEMS = ("uh_ritual", "spinningbytes.txt", "sjtu_adapt.txt", "flytxt", "drexel_cci")


def enlarge(source: Path, target: Path, copies: int) -> Path:
    """Each copy renames a tenth of its words, so that the vocabulary grows with the file."""
    text = source.read_text("utf-8").strip() + "\n\n"
    with target.open("w", encoding="utf-8") as file:
        for copy in range(copies):
            file.write(re.sub(r"(?m)^(\w{8,})(?=[\t ])", rf"\1_{copy}", text))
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


def report(name: str, command: list[object], other: list[object] | None = None) -> None:
    """Runs the commands in turns, twice, and prints the quicker run of each."""
    rounds = [[measure_process(each) for each in (command, other) if each] for _ in range(2)]
    figures = list(map(min, *rounds))
    cells = [f"{seconds:.1f} | {megabytes:,.0f}" for seconds, megabytes in figures]
    ratio = f"{figures[0][0] / figures[1][0]:.2f}" if other else "| |"
    print("|", " | ".join([name, *cells, ratio]), "|", flush=True)


def main(scratch: Path, checkout: str | None) -> None:
    def compare(name: str, *arguments: object) -> None:
        other = [sys.executable, Path(checkout, "cli.py"), *arguments] if checkout else None
        report(name, [*ENSEMBLE, *arguments], other)

    print("| Job | Seconds | Peak MB | Other version's seconds | Its peak MB | Ratio of seconds |")
    print("|---|--:|--:|--:|--:|--:|")
    submissions, output = public_data() / "wnut17/submissions", scratch / "output.conll"
    files = [enlarge(submissions / name, scratch / name, 100) for name in SYSTEMS]
    compare("`project`, five files of 2.3M tokens", "project", *files, "-o", output)
    compare("The same with `--k 3`", "project", *files, "--k", 3, "-o", output)
    if importlib.util.find_spec("crowdkit"):
        peer = [sys.executable, __file__, "--crowd-kit", output, *files]
        report("The same vote with pandas and crowd-kit", peer)
    compare("`check`, 2.3M tokens", "check", files[0])
    compare("`convert`, 2.3M tokens", "convert", files[0], "-o", output, "--scheme", "BIOES")
    spanish = enlarge(public_data() / "conll2002-es/esp.train", scratch / "spanish", 9)
    compare("`check`, 2.4M tokens in three spaced columns", "check", spanish)
    compare("`check`, 9.4M tokens", "check", enlarge(files[0], scratch / "large", 4))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--crowd-kit"]:
        vote_with_crowd_kit(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder), next(iter(sys.argv[1:]), None))
