"""How long the quick commands take as whole processes, beside Python importing numpy."""

import statistics
import sys
import tempfile
from pathlib import Path

from common import ENSEMBLE, measure_process

SAMPLE = Path(__file__).parents[1] / "data/dev.conll"

with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, f"{name}.conll") for name in "abcde"]
    for file in files:
        file.write_bytes(SAMPLE.read_bytes())
    commands = {
        "import numpy": [sys.executable, "-c", "import numpy"],
        "--help": [*ENSEMBLE, "--help"],
        "project, five small files": [*ENSEMBLE, "project", *files, "--gold", SAMPLE],
    }
    for name, command in commands.items():
        seconds = statistics.median(measure_process(command)[0] for _ in range(9))
        print(f"{name:28} {seconds:.2f} s")
