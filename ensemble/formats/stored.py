"""The JSON files that we store for later, each of which carries a format version."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ensemble.core.errors import EnsembleError
from ensemble.core.files import write_json
from ensemble.formats.text import read_text

Record = TypeVar("Record")


def store(path: Path, record: object, version: int) -> None:
    fields = TypeAdapter(type(record)).dump_python(record, mode="json")
    write_json(path, {"format_version": version, **fields})


def restore(path: Path, shape: type[Record] | Any, version: int, remedy: str) -> Record:
    """`remedy` says how to make the file again if it is damaged."""
    try:
        fields = json.loads(read_text(path).content)
        if (found := fields.pop("format_version")) > version:
            raise EnsembleError(
                f"{path}: has format version {found}, and this release reads up to {version}",
                "Upgrade: pip install --upgrade ensemble-taggers",
            )
        return TypeAdapter(shape).validate_python(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}: {error.msg}"
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        cause = "it has no format version"
    raise EnsembleError(f"{path}: damaged, or not ours ({cause})", remedy)
