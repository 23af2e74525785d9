"""The TOML file that describes an experiment."""

import contextlib
import itertools
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, ValidationError

from ensemble.common.errors import EnsembleError, suggest
from ensemble.core.schemes import TOKENS, Task
from ensemble.core.tagger import ConfigTable, Tagger
from ensemble.formats import data_files
from ensemble.formats.settings import ReadTable
from ensemble.runs.kinds import tagger_class
from ensemble.storage.files import content_hash
from ensemble.storage.text import read_text

Model = TypeVar("Model", bound=BaseModel)
Key = tuple[str | int, ...]
# An empty pattern would match the config's whole folder.
PathPattern = Annotated[str, Field(min_length=1)]
PathPatterns = Annotated[
    tuple[PathPattern, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]
DEFAULT_CONFIG = Path("ensemble.toml")
SPLITS = ("train", "dev", "test")
TAGGER_NAME = r"\w[\w.+-]*"
_STATEMENT = re.compile(r"(?m)^[ \t]*(?:\[|[\w.\"' \t-]+=)")


class DataTable(ReadTable):
    train: PathPatterns = ()
    dev: PathPatterns = ()
    test: PathPatterns = ()
    label_bare_citations: bool = False
    split_references: bool = False

    def settings(self) -> dict[str, Any]:
        """Returns all but where the data lies, which may change with no harm to a run."""
        return self.model_dump(exclude=set(SPLITS))


class _ConfigFile(ConfigTable):
    run: str | None = None
    seed: NonNegativeInt = 0
    data: DataTable = DataTable()
    taggers: dict[str, dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True)
class TaggerSpec:
    """A tagger as the config describes it, before any training."""

    name: str
    kind: str
    settings: Tagger.Settings

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.settings.model_dump(mode="json")}

    @cached_property
    def choices(self) -> dict[str, Any]:
        """The settings that go into a trained tagger's fingerprint.

        Defaults are left out, so that a release with a new key invalidates no model. A path is
        replaced by the hash of its content, so that moving a file invalidates none either.
        """
        chosen = self.settings.model_dump(mode="json", exclude_defaults=True)
        return {"kind": self.kind, **_with_paths_hashed(chosen)}

    def matches(self, described: Mapping[str, Any]) -> bool:
        """Whether these are its kind and settings, as any release may have recorded them.

        False if it names a file, since the record does not say what that held.
        """
        keys = dict(described)
        plain = self.settings.model_dump(mode="json", exclude_defaults=True)
        if keys.pop("kind", None) != self.kind or self.choices != {"kind": self.kind, **plain}:
            return False
        try:
            return type(self.settings).model_validate(keys) == self.settings
        except ValidationError:
            return False

    @property
    def learns(self) -> bool:
        return tagger_class(self.kind).learns


def _with_paths_hashed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths_hashed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_paths_hashed, value))
    if isinstance(value, str) and Path(value).is_absolute() and Path(value).exists():
        return content_hash(Path(value))
    return value


@dataclass(frozen=True)
class Config:
    folder: Path
    """What its paths are relative to."""
    run: Path
    data: DataTable
    members: tuple[TaggerSpec, ...]

    def files(self) -> dict[str, list[Path]]:
        """Returns the files of each split that has any."""
        sources = {split: getattr(self.data, split) for split in SPLITS}
        return {
            split: [path for source in names for path in data_files(source, self.folder)]
            for split, names in sources.items()
            if names
        }

    def recorded(self) -> "RecordedConfig":
        folder = Path(os.path.relpath(self.folder.resolve(), self.run.resolve())).as_posix()
        return RecordedConfig(folder, self.data, {m.name: m.describe() for m in self.members})


@dataclass(frozen=True)
class RecordedConfig:
    """A config as `run.json` holds it, with every default filled in."""

    folder: str | None
    """The config's folder, relative to the run's. None where the first release made the run."""
    data: DataTable
    taggers: dict[str, dict[str, Any]]
    """Each member's kind and settings. These stay unparsed, as a kind may not be installed."""

    def restored(self, run: Path) -> Config:
        """Returns the config of the run in this folder."""
        if self.folder is None:
            raise EnsembleError(
                f"{run}: does not record where its data lies", "Open the run by its config."
            )
        keys = {"data": self.data, "taggers": self.taggers}
        return replace(config_from_keys(keys, (run.resolve() / self.folder).resolve()), run=run)


def read_config(path: Path) -> Config:
    if not path.is_file():
        raise EnsembleError(
            f"{path}: there is no such config",
            "Write one with 'ensemble init', or name another as `config`.",
        )
    source = _ConfigText(path, re.sub(r"\r\n?", "\n", read_text(path).content))
    return _config(source, source.parse())


def config_from_keys(keys: Mapping[str, Any], folder: Path = Path()) -> Config:
    """Returns the config that a file `ensemble.toml` with these keys would be, in `folder`."""
    return _config(_ConfigText(folder / DEFAULT_CONFIG, None), _with_paths_as_text(keys))


def tagger_settings(name: str, kind: type[Tagger], table: Mapping[str, Any]) -> Tagger.Settings:
    """Validates one tagger's keys, given in Python, with the errors that a config would get."""
    source = _ConfigText(DEFAULT_CONFIG, None)
    try:
        return source.validate(kind.Settings, _with_paths_as_text(table), (name,))
    except EnsembleError as error:
        raise EnsembleError(error.cause.removeprefix("`config`: "), error.remedy) from None


def _with_paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_paths_as_text(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_paths_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _config(source: "_ConfigText", keys: dict[str, Any]) -> Config:
    file = source.validate(_ConfigFile, keys, ())
    members: dict[str, TaggerSpec] = {}
    for entry, table in file.taggers.items():
        for member in _members(source, entry, {"seed": file.seed} | table, file.data.task):
            if (other := members.setdefault(member.name.casefold(), member)) is not member:
                cause = f"{member.name!r} repeats {other.name!r}, or differs only in case"
                remedy = "Each tagger needs its own name, and macOS and Windows ignore case."
                raise source.error(("taggers", entry), cause, remedy)
    if learner := next((member for member in members.values() if member.learns), None):
        for split in ("train", "dev"):
            if not getattr(file.data, split):
                remedy = f"{learner.name} learns from train, and is judged on dev."
                raise source.error(("data", split), "this is missing", remedy)
    run = Path(file.run or f"runs/{source.path.stem}").expanduser()
    folder = source.path.parent
    return Config(folder, folder / run, file.data, tuple(members.values()))


@dataclass(frozen=True)
class _ConfigText:
    """Where a config came from, for errors that give the line. A dict has no text."""

    path: Path
    text: str | None

    def parse(self) -> dict[str, Any]:
        assert self.text is not None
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
        place = "`config`" if self.text is None else f"{self.path}:{_line_of(key, self.text)}"
        return EnsembleError(f"{place}: {'.'.join(map(str, key))}: {cause}", remedy)


def _line_of(key: Key, text: str) -> int:
    """Finds the statement that adds the most of `key`, since tomllib keeps no positions."""
    most, start, found = 0, 0, (0, 0)
    for end in [*(match.start() for match in _STATEMENT.finditer(text)), len(text)]:
        with contextlib.suppress(tomllib.TOMLDecodeError):  # Within a value of several lines.
            if (depth := _depth(tomllib.loads(text[:end]), key)) > most:
                most, found = depth, (start, end)
            start = end
    within = re.compile(rf"\b{re.escape(str(key[-1]))}\s*=").search(text, *found)
    return text.count("\n", 0, within.start() if within else found[0]) + 1


def _depth(value: Any, key: Key) -> int:
    """How many of the key's parts are there. Pydantic adds some that are only a member's kind."""
    depth = 0
    for part in key:
        with contextlib.suppress(LookupError, TypeError):
            value, depth = value[part], depth + 1
    return depth


def _members(
    source: _ConfigText, name: str, table: dict[str, Any], task: Task
) -> Iterator[TaggerSpec]:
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
    if task == "tokens":
        if settings.setdefault("scheme", TOKENS.name) != TOKENS.name:
            raise source.error((*key, "scheme"), "the task 'tokens' has none", "Leave it out.")
    elif settings.get("scheme") == TOKENS.name:
        raise source.error((*key, "scheme"), "this is no scheme", 'Set task = "tokens" in [data].')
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
