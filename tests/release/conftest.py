import gzip
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(request, here):
    """A working folder with what a release wrote, by default in the first format version.

    These files must never be made again. A later version has only the formats that it changed.
    """
    version = getattr(request, "param", 1)
    shutil.copytree(Path(__file__).parent / f"stored/version-{version}", here, dirs_exist_ok=True)
    Path("index.duckdb").write_bytes(gzip.decompress(Path("index.duckdb.gz").read_bytes()))
