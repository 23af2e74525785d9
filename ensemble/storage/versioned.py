"""The JSON files that we store for later, each of which carries a format version."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ensemble.common.errors import EnsembleError
from ensemble.storage.files import write_json
from ensemble.storage.text import read_text


def store(path: Path, record: object, version: int) -> None:
    fields = TypeAdapter(type(record)).dump_python(record, mode="json")
    write_json(path, {"format_version": version, **fields})


def restore(path: Path, shape: Any, version: int, remedy: str) -> Any:
    """The file as an instance of `shape`. `remedy` says how to make it again if it is damaged."""
    try:
        fields = json.loads(read_text(path).content)
    except json.JSONDecodeError as error:
        raise EnsembleError(f"{path}:{error.lineno}: damaged ({error.msg})", remedy) from None
    except (ValueError, RecursionError):
        fields = None
    found = fields.pop("format_version", None) if isinstance(fields, dict) else None
    if not isinstance(found, int):
        raise EnsembleError(f"{path}: damaged, or not ours (it has no format version)", remedy)
    require_readable(path, found, version)
    return validated(path, shape, fields, remedy)


def require_readable(path: Path, found: int, version: int) -> None:
    if found > version:
        raise NewerFormatError(
            f"{path}: has format version {found}, and this release reads up to {version}",
            "Upgrade ensemble to open it.",
        )


def validated(path: Path, shape: Any, fields: object, remedy: str) -> Any:
    try:
        return TypeAdapter(shape).validate_python(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
    except EnsembleError as error:
        cause = error.cause
    raise EnsembleError(f"{path}: damaged ({cause})", remedy)


class NewerFormatError(EnsembleError):
    """The file is sound, so it must not be replaced as though it were damaged."""
