"""Puts the sections into one HTML file that needs nothing else."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path

import jinja2

from ensemble.core.errors import counted
from ensemble.reporting import plots
from ensemble.reporting.blocks import Section, Table
from ensemble.reporting.combinations import agreement_section, combinations_section
from ensemble.reporting.data import ReportData
from ensemble.reporting.disagreements import disagreements
from ensemble.reporting.scores import errors_section, scores_section

_TEMPLATES = Path(__file__).parent / "templates"


def render_report(data: ReportData) -> str:
    with plots.drawing():
        sections = list(_sections(data))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters["data_url"] = _data_url
    environment.tests["table"] = lambda block: isinstance(block, Table)
    script = (_TEMPLATES / "report.js").read_text("utf-8")
    return environment.get_template("report.html").render(
        data=data,
        facts=list(_facts(data)),
        sections=sections,
        browser=disagreements(data),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _sections(data: ReportData) -> Iterator[Section]:
    gold, several = data.gold, len(data.predictions) > 1
    if gold:
        yield scores_section(data, gold)
    ranked = data.dev or data.shown
    if several and ranked.gold:
        where = "on dev" if data.dev else f"on {data.split or data.title}"
        yield combinations_section(ranked.predictions, ranked.gold, where)
    if several:
        yield agreement_section(data)
    if gold:
        yield errors_section(data, gold)


def _facts(data: ReportData) -> Iterator[str]:
    yield counted(len(data.predictions), "tagger")
    yield counted(len(data.predictions.corpus), "token")
    gold = data.gold
    yield "no gold labels" if gold is None else counted(len(gold), "gold entity", "gold entities")


def _data_url(text: str, media_type: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
