import gzip
import shutil
from pathlib import Path

import pytest


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda p: p.name)
def stored(request, here):
    """A working folder with what a release wrote. These files must never be made again."""
    shutil.copytree(request.param, here, dirs_exist_ok=True)
    Path("index.duckdb").write_bytes(gzip.decompress(Path("index.duckdb.gz").read_bytes()))
