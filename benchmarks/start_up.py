"""How long the quick commands take as whole processes, beside Python importing numpy.

python benchmarks/start_up.py [CHECKOUT]

With the folder of another version of this project, each command runs there too.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from common import ENSEMBLE, measure_process

SAMPLE = Path(__file__).parents[1] / "data/dev.conll"


def show(name, *commands):
    """Takes the commands in turns, so that a change in the machine's speed meets them all."""
    rounds = [[measure_process(command)[0] for command in commands] for _ in range(10)]
    medians = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"| {name} |", *(f"{seconds:.2f} |" for seconds in medians))


def main(folder, checkouts):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = folder  # The first round fills it, as an install would.
    files = [Path(folder, f"{name}.conll") for name in "abcde"]
    for file in files:
        file.write_bytes(SAMPLE.read_bytes())
    versions = [ENSEMBLE, *([sys.executable, Path(other, "cli.py")] for other in checkouts)]
    show("import numpy", [sys.executable, "-c", "import numpy"])
    for arguments in (["--help"], ["check", SAMPLE], ["project", *files, "--gold", SAMPLE]):
        show(arguments[0], *([*version, *arguments] for version in versions))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder, sys.argv[1:])
