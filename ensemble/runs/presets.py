"""Ready-made configs to start from."""

import tomllib
from pathlib import Path

from ensemble.common.errors import EnsembleError, suggest
from ensemble.storage.files import files_in, write_bytes

_PACKAGE = Path(__file__).parents[1]
# The wheel carries configs/ and data/ inside the package; a checkout has them beside it.
_BUNDLE = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def preset_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted((_BUNDLE / "configs").glob("*.toml"))}


def write_preset(name: str, folder: Path) -> list[Path]:
    """Writes `ensemble.toml`, and what the preset needs of the sample. Overwrites nothing."""
    presets = preset_files()
    if name not in presets:
        raise EnsembleError(f"unknown preset {name!r}", suggest(name, presets))
    sources = {folder / "ensemble.toml": presets[name]}
    data = tomllib.loads(presets[name].read_text("utf-8")).get("data")
    if data is None or data["train"] == "data/train.conll":
        sample = files_in(_BUNDLE / "data") if data else [_BUNDLE / "data" / "new-text.txt"]
        sources |= {folder / path.relative_to(_BUNDLE): path for path in sample}
    for target, source in sources.items():
        if target.exists() and target.read_bytes() != source.read_bytes():
            raise EnsembleError(f"{target}: already exists", "Move it, or name another folder.")
    for target, source in sources.items():
        write_bytes(target, source.read_bytes())
    return list(sources)
