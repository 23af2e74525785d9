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
from ensemble.reporting.data import Subject
from ensemble.reporting.disagreements import disagreements
from ensemble.reporting.scores import errors_section, scores_section

_TEMPLATES = Path(__file__).parent / "templates"


def render_report(subject: Subject) -> str:
    with plots.drawing():
        sections = list(_sections(subject))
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
        subject=subject,
        facts=list(_facts(subject)),
        sections=sections,
        browser=disagreements(subject),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _sections(subject: Subject) -> Iterator[Section]:
    gold, several = subject.gold, len(subject.panel) > 1
    if gold:
        yield scores_section(subject, gold)
    ranked = subject.dev or subject.shown
    if several and ranked.gold:
        where = "on dev" if subject.dev else f"on {subject.split or subject.title}"
        yield combinations_section(ranked.panel, ranked.gold, where)
    if several:
        yield agreement_section(subject)
    if gold:
        yield errors_section(subject, gold)


def _facts(subject: Subject) -> Iterator[str]:
    yield counted(len(subject.panel), "tagger")
    yield counted(len(subject.panel.corpus), "token")
    gold = subject.gold
    yield "no gold labels" if gold is None else counted(len(gold), "gold entity", "gold entities")


def _data_url(text: str, media_type: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
