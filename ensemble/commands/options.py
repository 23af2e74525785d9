"""The options that several commands share. Each is named as the Python parameter that it sets."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import click

from ensemble.combiners.base import combiner_class, methods
from ensemble.common.errors import EnsembleError
from ensemble.core.overlaps import Overlaps
from ensemble.core.schemes import scheme_named
from ensemble.formats import FORMATS_BY_NAME, OUTPUT_FORMATS
from ensemble.formats.base import READ_OPTIONS
from ensemble.scoring.metrics import METRICS

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(1)
DEFAULT_CONFIG = Path("ensemble.toml")


class Methods(click.Choice):  # type: ignore[type-arg]
    """The registry's methods, which are listed only when they must be, since that is slow."""

    def __init__(self, *extra: str) -> None:
        self._extra, self.case_sensitive = extra, True

    @cached_property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*methods(), *self._extra)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return combiner_class(value) and value
        except EnsembleError:
            return super().convert(value, param, ctx)


def _scheme(name: str) -> str:
    try:
        return scheme_named(name).name
    except EnsembleError as error:
        raise click.BadParameter(f"{error.cause}. {error.remedy}") from None


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter(f"unknown encoding {name!r}. Try utf-8 or cp1252.") from None
    return name


def _type_names(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.strip() for names in lists for name in names.split(","))


def _read_option(name: str) -> Decorator:
    """Makes the flag for one of `ReadOptions`."""
    option = READ_OPTIONS[name]
    choices = option.metadata["choices"]
    types = {"input_format": click.Choice(FORMATS_BY_NAME), "encoding": _encoding, "text": PATH}
    return click.option(
        f"--{name.replace('_', '-')}",
        type=click.Choice(choices) if choices else types.get(name),
        is_flag=option.type is bool,
        multiple=option.metadata["repeatable"],
        metavar=option.metadata["metavar"],
        help=option.metadata["help"],
    )


def together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output(help: str) -> Decorator:
    return click.option("-o", "--output", type=PATH, help=help)


def output_format(*others: str) -> Decorator:
    choice = click.Choice([*OUTPUT_FORMATS, *others])
    return click.option(
        "--output-format",
        "format",
        type=choice,
        help="By default, the format that the file's ending names.",
    )


config = click.option("-c", "--config", type=PATH, help="The config.  [default: ensemble.toml]")
run = click.option(
    "--run", "run_folder", type=PATH, help="A run or an export, instead of a config."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
k = click.option(
    "--k", "-k", type=COUNT, help="Take a vote, in which a tag needs this many taggers."
)
prefer = click.option(
    "--prefer", metavar="NAME", help="The best member, to settle what the evidence leaves open."
)
method = together(
    click.option(
        "--method", type=Methods(), help="How to combine.  [default: the best for what is given]"
    ),
    prefer,
)
types = click.option(
    "--types",
    metavar="A,B",
    multiple=True,
    callback=_type_names,
    help="The types to keep. Others take these names where they are the same thing.",
)
overlaps = click.option(
    "--overlaps",
    type=click.Choice(get_args(Overlaps)),
    help="What the result may hold.  [default: what the taggers hold]",
)
metric = click.option(
    "--metric",
    type=click.Choice(list(METRICS)),
    default="f1",
    help="The metric to maximise.  [default: f1]",
)
taggers = click.option(
    "--tagger", "taggers", multiple=True, metavar="NAME", help="Use only this member. Repeatable."
)
min_probability = click.option(
    "--min-probability",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Leave out spans whose calibrated probability is below P.",
)
device = click.option(
    "--device", metavar="NAME", help="For neural models: cpu, mps, cuda or cuda:N."
)
split = click.option(
    "--split",
    type=click.Choice(["dev", "test", "out-of-fold", "final-test"]),
    help="Which split of a run to use.",
)
training_split = click.option(
    "--split",
    type=click.Choice(["dev", "out-of-fold"]),
    help="Which split of a run to fit on.  [default: dev]",
)
scheme = click.option(
    "--scheme", type=_scheme, metavar="SCHEME", help="The output's scheme, such as BIOES."
)
levels = click.option(
    "--levels",
    type=COUNT,
    help="Columns of tags to write, for nested entities.  [default: as read]",
)
vote_scheme = click.option(
    "--vote-scheme",
    type=_scheme,
    metavar="SCHEME",
    default="BIO",
    help="The scheme in which tags are voted on.",
)
encoding = _read_option("encoding")
text_field = click.option(
    "--text-field",
    metavar="KEY",
    help="JSON field or column that holds the raw text.  [default: text]",
)
documents = together(
    encoding,
    text_field,
    click.option(
        "--id-field",
        metavar="KEY",
        help="JSON field or column that holds the document id.  [default: id, doc, doc_id or _id]",
    ),
)
reading = together(*(_read_option(name) for name in READ_OPTIONS if name != "gold_column"))
predictions = together(
    click.argument("files", nargs=-1, type=PATH),
    click.option("--gold", type=PATH, help="The file or folder of gold labels."),
    _read_option("gold_column"),
    click.option(
        "--label-map",
        multiple=True,
        metavar="[NAME:]OLD=NEW|none",
        help="Rename a type, or with =O drop it. The rest is inferred, unless none. Repeatable.",
    ),
    types,
    config,
    run,
    reading,
)
combination = together(
    k,
    method,
    vote_scheme,
    overlaps,
    click.option("--combiner", type=PATH, help="A saved combiner, from 'fit' or 'search-combos'."),
)
