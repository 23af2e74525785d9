"""The TOML file that describes an experiment."""

import contextlib
import itertools
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, ValidationError

from ensemble.core.errors import EnsembleError, suggest
from ensemble.core.tagger import Table, Tagger
from ensemble.core.tokenisers import Splitting, TokeniserName
from ensemble.formats.reading import FormatName, ReadOptions
from ensemble.runs.kinds import tagger_class
from ensemble.storage.files import content_hash
from ensemble.storage.paths import expand
from ensemble.storage.text import read_text

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[str | int, ...]
Source = Annotated[str, Field(min_length=1)]  # An empty one would be the config's whole folder.
Sources = Annotated[tuple[Source, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Labels = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda v: list(map(str.strip, v.split(","))) if isinstance(v, str) else v),
]
TAGGER_NAME = r"\w[\w.+-]*"
_STATEMENT = re.compile(r"(?m)^[ \t]*(?:\[|[\w.\"' \t-]+=)")


class ReadTable(Table):
    """The keys that say how to read a file."""

    tokeniser: TokeniserName | None = None
    splitting: Splitting | None = None
    input_format: FormatName | None = None
    encoding: str | None = None
    token_column: int | str | None = None
    tag_column: int | str | None = None
    labels: Labels = ()
    skip_bad_rows: bool = False

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadTable.model_fields)))


class DataTable(ReadTable):
    train: Sources = Field(min_length=1)
    dev: Sources = Field(min_length=1)
    test: Sources = ()


class _ConfigFile(Table):
    run: str | None = None
    seed: NonNegativeInt = 0
    data: DataTable
    taggers: dict[str, dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class TaggerSpec:
    name: str
    kind: str
    settings: Tagger.Settings

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.settings.model_dump(mode="json")}

    @cached_property
    def choices(self) -> dict[str, Any]:
        """What a trained tagger depends on.

        Defaults are left out, so that a release with a new key outdates nothing. A file counts
        by what it holds, and not by where it lies.
        """
        chosen = self.settings.model_dump(mode="json", exclude_defaults=True)
        return {"kind": self.kind, **_by_content(chosen)}

    @property
    def learns(self) -> bool:
        return tagger_class(self.kind).learns


def _by_content(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _by_content(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_by_content, value))
    if isinstance(value, str) and Path(value).is_absolute() and Path(value).exists():
        return content_hash(Path(value))
    return value


@dataclass(frozen=True)
class Config:
    path: Path
    run: Path
    data: DataTable
    members: tuple[TaggerSpec, ...]

    def files(self) -> dict[str, list[Path]]:
        """The files of each split that has any."""
        sources = {"train": self.data.train, "dev": self.data.dev, "test": self.data.test}
        return {
            split: [path for source in names for path in expand(source, self.path.parent)]
            for split, names in sources.items()
            if names
        }


def read_config(path: Path) -> Config:
    if not path.is_file():
        raise EnsembleError(
            f"{path}: there is no such config",
            "Write one with 'ensemble init', or name another with -c.",
        )
    source = _Source(path, re.sub(r"\r\n?", "\n", read_text(path).content))
    file = source.validate(_ConfigFile, source.parse(), ())
    members: dict[str, TaggerSpec] = {}
    for entry, table in file.taggers.items():
        for member in _members(source, entry, {"seed": file.seed} | table):
            if (other := members.setdefault(member.name.casefold(), member)) is not member:
                cause = f"{member.name!r} repeats {other.name!r}, or differs only in case"
                remedy = "Each tagger needs its own name, and macOS and Windows ignore case."
                raise source.error(("taggers", entry), cause, remedy)
    run = Path(file.run or f"runs/{path.stem}").expanduser()
    return Config(path, path.parent / run, file.data, tuple(members.values()))


@dataclass(frozen=True)
class _Source:
    """A config's text, for errors that give the line."""

    path: Path
    text: str

    def parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            line = re.search(r"line (\d+)", str(error))
            number = int(line[1]) if line else self.text.rstrip().count("\n") + 1
            remedy = "Text goes in straight quotes, and a Windows path in single ones: 'C:\\data'."
            if "\u00a0" in self.text.split("\n")[number - 1]:
                remedy = "This line has a no-break space. Type an ordinary one."
            raise EnsembleError(
                f"{self.path}:{number}: this is not TOML: {error}", remedy
            ) from None

    def validate(self, model: type[Model], table: dict[str, Any], key: Key) -> Model:
        try:
            return model.model_validate(table, context={"folder": self.path.parent})
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the better clue.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = (*key, *fault["loc"])
        if fault["type"] == "extra_forbidden":
            raise self.error(key, "unknown key", suggest(str(key[-1]), _keys(model, fault["loc"])))
        if fault["type"] == "missing":
            raise self.error(key, "this is missing", "'ensemble init' writes an example.")
        raise self.error(key, fault["msg"].removeprefix("Value error, "))

    def error(self, key: Key, cause: str, remedy: str = "") -> EnsembleError:
        place = f"{self.path}:{self._line_of(key)}"
        return EnsembleError(f"{place}: {'.'.join(map(str, key))}: {cause}", remedy)

    def _line_of(self, key: Key) -> int:
        """tomllib keeps no positions, so this finds the statement that adds the most of `key`."""
        most, start, found = 0, 0, (0, 0)
        for end in [*(match.start() for match in _STATEMENT.finditer(self.text)), len(self.text)]:
            with contextlib.suppress(tomllib.TOMLDecodeError):  # Within a value of several lines.
                if (depth := _depth(tomllib.loads(self.text[:end]), key)) > most:
                    most, found = depth, (start, end)
                start = end
        within = re.compile(rf"\b{re.escape(str(key[-1]))}\s*=").search(self.text, *found)
        return self.text.count("\n", 0, within.start() if within else found[0]) + 1


def _depth(value: Any, key: Key) -> int:
    """How many of the key's parts are there. Pydantic adds some that are only a member's kind."""
    depth = 0
    for part in key:
        with contextlib.suppress(LookupError, TypeError):
            value, depth = value[part], depth + 1
    return depth


def _members(source: _Source, name: str, table: dict[str, Any]) -> Iterator[TaggerSpec]:
    """A list of schemes or seeds makes a tagger of each, named like `crf-BIO-1`."""
    key = ("taggers", name)
    if not re.fullmatch(TAGGER_NAME, name):
        raise source.error(key, "this cannot name a folder", "Use letters, digits, '-' and '_'.")
    settings = dict(table)
    kind = str(settings.pop("kind", ""))
    try:
        tagger = tagger_class(kind)
    except EnsembleError as error:
        cause = error.cause if kind else "this is missing"
        raise source.error((*key, "kind"), cause, error.remedy) from None
    varied = [k for k in ("scheme", "seed") if isinstance(table.get(k), list) and table[k]]
    for values in itertools.product(*(table[k] for k in varied)):
        chosen = source.validate(
            tagger.Settings, settings | dict(zip(varied, values, strict=True)), key
        )
        yield TaggerSpec("-".join([name, *(str(getattr(chosen, k)) for k in varied)]), kind, chosen)


def _keys(model: type[BaseModel], key: Key) -> list[str]:
    """The keys allowed beside `key`, which may lie in a table nested in `model`."""
    if len(key) == 1:
        return list(model.model_fields)
    for table in model.model_json_schema().get("$defs", {}).values():
        if table.get("properties", {}).get("kind", {}).get("const", "data") == key[-2]:
            return list(table["properties"])
    return list(model.model_fields)
