"""Turns a caller's config, a file or a dict, into a `Config` whose data all lies in files."""

from collections.abc import Mapping
from typing import Any

from ensemble.api.arguments import FilePath, as_path, is_path
from ensemble.common.errors import EnsembleError
from ensemble.formats.objects import read_object
from ensemble.formats.stored_labels import write_data
from ensemble.runs.config import SPLITS, Config, config_from_keys, read_config
from ensemble.runs.run_folder import RunFolder

ConfigSource = FilePath | Mapping[str, Any]
_FILE_LAYOUT_KEYS = ("input_format", "encoding", "token_column", "tag_column", "labels")


def as_config(config: ConfigSource | Config) -> Config:
    """Data held in memory is written into the run, since workers and later stages read files."""
    if isinstance(config, Config):
        return config
    if not isinstance(config, Mapping):
        return read_config(as_path("config", config))
    data = config.get("data")
    if not isinstance(data, Mapping):
        return config_from_keys(config)

    given = [split for split in SPLITS if split in data]
    in_memory = [split for split in given if not _names_files(data[split])]
    checked = config_from_keys({**config, "data": {**data, **dict.fromkeys(in_memory, "memory")}})
    if not in_memory:
        return checked
    files = {split: RunFolder(checked.run).given_data(split) for split in in_memory}
    for split, path in files.items():
        reading = read_object(data[split], split, checked.data.read_options).merged()
        if not reading.corpus.has_text:
            raise EnsembleError(f"{split}: has tags, but no tokens", "Give the words as well.")
        write_data(reading.tagged(), path, reading.scheme, keep_documents=True)
    if in_memory == given:  # These keys described the objects, and not the copies.
        data = {key: value for key, value in data.items() if key not in _FILE_LAYOUT_KEYS}
    return config_from_keys({**config, "data": {**data, **files}})


def _names_files(value: object) -> bool:
    return is_path(value) or (isinstance(value, list | tuple) and all(map(is_path, value)))
