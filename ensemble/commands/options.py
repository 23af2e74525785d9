"""The options that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import click

from ensemble.combiners.registry import methods
from ensemble.core.errors import EnsembleError
from ensemble.core.schemes import Scheme, scheme_named
from ensemble.core.tokenisers import Splitting, TokeniserName
from ensemble.extraction.documents import DocumentOptions
from ensemble.formats.reading import FormatName, ReadOptions

Command = Callable[..., Any]
PATH = click.Path(path_type=Path, readable=False)
DEFAULT_CONFIG = Path("ensemble.toml")


def _scheme(name: str | Scheme) -> Scheme:
    try:
        return name if isinstance(name, Scheme) else scheme_named(name)
    except EnsembleError as error:
        raise click.BadParameter(f"{error.cause}. {error.remedy}") from None


config = click.option("-c", "--config", type=PATH, help="The config.  [default: ensemble.toml]")
run = click.option("--run", "run_folder", type=PATH, help="A run folder, instead of a config.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
k = click.option("--k", "-k", type=click.IntRange(1), help="Votes needed.  [default: a majority]")
method = click.option("--method", type=click.Choice(list(methods())), help="How to combine.")
taggers = click.option(
    "--tagger", "taggers", multiple=True, metavar="NAME", help="Use only this member. Repeatable."
)
split = click.option(
    "--split",
    type=click.Choice(["dev", "test", "out-of-fold", "final-test"]),
    help="Which of a run's predictions.",
)
training_split = click.option(
    "--split",
    type=click.Choice(["dev", "out-of-fold"]),
    help="Which of a run's predictions to learn from.  [default: dev]",
)
training_jobs = click.option(
    "--jobs",
    type=click.IntRange(1),
    default=1,
    help="How many to train at once, sharing the cores or GPUs.  [default: 1]",
)
with_test = click.option("--with-test", is_flag=True, help="Learn from the test labels too.")
scheme = click.option(
    "--scheme", type=_scheme, metavar="SCHEME", help="The output's scheme, such as BIOES."
)
vote_scheme = click.option(
    "--vote-scheme",
    type=_scheme,
    metavar="SCHEME",
    default="BIO",
    help="The scheme in which tags are voted on.",
)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise click.BadParameter(f"unknown encoding {name!r}. Try utf-8 or cp1252.") from None
    return name


def output(help: str) -> Callable[[Command], Command]:
    return click.option("-o", "--output", type=PATH, help=help)


output_format = click.option(
    "--output-format", type=click.Choice(get_args(FormatName)), help="If the ending does not say."
)
encoding = click.option(
    "--encoding",
    type=_encoding,
    metavar="NAME",
    help="The input's encoding, if it is not UTF-8 or UTF-16.",
)


def bundled(name: str, bundle: Any, *options: Callable[[Command], Command]) -> Any:
    """A decorator that adds `options`, and hands the command their values as one dataclass."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_bundle(**values: Any) -> Any:
            given = [field for field in fields(bundle) if field.name in values]
            bundled = bundle(**{field.name: values.pop(field.name) for field in given})
            return command(**values, **{name: bundled})

        decorated: Command = with_bundle
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


documents = bundled(
    "fields",
    DocumentOptions,
    encoding,
    click.option("--text-field", metavar="KEY", default="text", help="In JSON.  [default: text]"),
    click.option("--id-field", metavar="KEY", help="In JSON.  [default: id, doc, doc_id or _id]"),
)
reading = bundled(
    "reading",
    ReadOptions,
    click.option(
        "--input-format",
        type=click.Choice(get_args(FormatName)),
        help="If it is misjudged.",
    ),
    encoding,
    click.option("--token-column", metavar="NAME|N", help="Where the tokens are, counting from 1."),
    click.option("--tag-column", metavar="NAME|N", help="Where the tags are."),
    click.option(
        "--labels",
        metavar="O,B-X,...",
        default="",
        callback=lambda _, __, text: tuple(filter(None, map(str.strip, text.split(",")))),
        help="The tags that the integers 0, 1, ... stand for.",
    ),
    click.option("--skip-bad-rows", is_flag=True, help="Pass over malformed rows, and count them."),
    click.option(
        "--tokeniser",
        type=click.Choice(get_args(TokeniserName)),
        metavar="NAME",
        help="For text with spans.",
    ),
    click.option(
        "--splitting", type=click.Choice(get_args(Splitting)), help="For text with spans."
    ),
    click.option("--text", type=PATH, help="The texts that 'extract' output points into."),
)
