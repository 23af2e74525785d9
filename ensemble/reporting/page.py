"""Puts the sections into one HTML file that needs nothing else."""

import base64
import hashlib
import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from ensemble.common.memory import collector_paused
from ensemble.reporting import plots
from ensemble.reporting.blocks import Listing, Section
from ensemble.reporting.combinations import agreement_section, combinations_section
from ensemble.reporting.data import ReportData
from ensemble.reporting.disagreements import disagreements
from ensemble.reporting.overview import coverage_section, facts, overview, verdict
from ensemble.reporting.scores import errors_section, probabilities_section, scores_section
from ensemble.storage.output import check_ending, write_text

_TEMPLATES = Path(__file__).parent / "templates"
_MAX_SEARCHED = 100


@dataclass(frozen=True)
class Report:
    """One HTML page that needs no network. It shows itself in a notebook."""

    title: str
    html: str = field(repr=False)

    def save(self, path: str | Path) -> None:
        """Writes the page to a file, as UTF-8."""
        check_ending(Path(path), (".html", ".htm"))
        write_text(Path(path), [self.html])

    def _repr_html_(self) -> str:
        # The frame keeps the styles and scripts of the page and the notebook apart.
        return (
            f'<iframe sandbox="allow-scripts allow-downloads" title="{html.escape(self.title)}" '
            f'style="width: 100%; height: 80vh; min-height: 30rem; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


@collector_paused()
def make_report(data: ReportData) -> Report:
    """Draws every section that the data allows."""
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
    environment.tests["table"] = lambda block: isinstance(block, Listing)
    script = (_TEMPLATES / "report.js").read_text("utf-8")
    page = environment.get_template("report.html").render(
        data=data,
        facts=list(facts(data)),
        verdict=verdict(data),
        overview=list(overview(data)),
        sections=sections,
        browser=disagreements(data),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return Report(data.title, page)


def _sections(data: ReportData) -> Iterator[Section]:
    gold, several = data.gold, len(data.predictions) > 1
    if data.predictions.is_partial:
        yield coverage_section(data)
    if gold:
        yield scores_section(data)
        judged = data.combined, next(iter(data.systems.values()))  # A lone tagger may have its own.
        if calibrated := [each for each in judged if each and each.span_probabilities is not None]:
            yield probabilities_section(calibrated[0], gold)
    ranked = data.dev or data.shown
    if several and ranked.gold and len(ranked.predictions) <= _MAX_SEARCHED:
        ranked = ranked.on_gold()
        where = "on dev" if data.dev else f"on {data.split or data.title}"
        yield combinations_section(ranked.predictions, ranked.require_gold(), where)
    if several:
        yield agreement_section(data)
    if gold:
        yield errors_section(data, gold)


def _data_url(text: str, media_type: str) -> str:
    return f"data:{media_type};charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
