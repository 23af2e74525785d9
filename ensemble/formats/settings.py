"""The read options as keys of a config."""

from dataclasses import Field
from typing import Any

from pydantic import create_model, field_validator

from ensemble.common.errors import suggest
from ensemble.core.tagger import ConfigTable
from ensemble.formats import FORMATS_BY_NAME
from ensemble.formats.base import READ_OPTIONS, ReadOptions


def _type_in_config(option: Field[Any]) -> Any:
    one: Any = option.type
    return one | tuple[int | str, ...] if option.metadata["repeatable"] else one


_KEYS: dict[str, Any] = {
    name: (_type_in_config(option), option.default)
    for name, option in READ_OPTIONS.items()
    if option.metadata["in_config"]
}
_Fields: Any = create_model("Fields", __base__=ConfigTable, **_KEYS)


class ReadTable(_Fields):
    """The keys that say how to read a file."""

    @field_validator("labels", mode="before")
    @classmethod
    def _split_labels(cls, labels: object) -> object:
        return [label.strip() for label in labels.split(",")] if isinstance(labels, str) else labels

    @field_validator("input_format")
    @classmethod
    def _check_format(cls, name: str | None) -> str | None:
        if name is not None and name not in FORMATS_BY_NAME:
            raise ValueError(f"unknown format {name!r}. {suggest(name, FORMATS_BY_NAME)}")
        return name

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions.of(**self.model_dump(include=set(_KEYS)))
