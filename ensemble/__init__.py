"""Make sequence taggers better by combining them.

Only the names in `__all__` are public. Each is imported when first used, so that starting is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ensemble import references
    from ensemble.api.combining import Projection, fit, project, search_combos
    from ensemble.api.data import check, convert, fetch, init, read, write
    from ensemble.api.evaluating import apply_corrections, audit, compare, evaluate, report
    from ensemble.api.extracting import Extractor, load
    from ensemble.api.language_models import train_lm
    from ensemble.api.run import Run, cross_validate, train
    from ensemble.auditing.applying import Corrections
    from ensemble.auditing.findings import Audit
    from ensemble.combiners.combiner import Combiner, Learned, Rule
    from ensemble.combiners.predictions import Predictions
    from ensemble.core.annotation import Annotation, Span
    from ensemble.core.corpus import Corpus
    from ensemble.core.errors import EnsembleError, EnsembleWarning, IncompleteError
    from ensemble.core.tagger import Tagger
    from ensemble.extraction.entities import Entity
    from ensemble.extraction.job import Extraction
    from ensemble.formats.checks import Check
    from ensemble.reporting.page import Report
    from ensemble.scoring.comparison import Comparison
    from ensemble.scoring.scores import Scores
    from ensemble.search.results import Combination, Search
    from ensemble.training.cross_validation import CrossValidation
    from ensemble.training.distillation import Distillation
    from ensemble.training.quantisation import Quantisation

    __version__: str

_MODULES = {
    "api.combining": "Projection fit project search_combos",
    "api.data": "check convert fetch init read write",
    "api.evaluating": "apply_corrections audit compare evaluate report",
    "api.extracting": "Extractor load",
    "api.language_models": "train_lm",
    "api.run": "Run cross_validate train",
    "auditing.applying": "Corrections",
    "auditing.findings": "Audit",
    "combiners.combiner": "Combiner Learned Rule",
    "combiners.predictions": "Predictions",
    "core.annotation": "Annotation Span",
    "core.corpus": "Corpus",
    "core.errors": "EnsembleError EnsembleWarning IncompleteError",
    "core.tagger": "Tagger",
    "extraction.entities": "Entity",
    "extraction.job": "Extraction",
    "formats.checks": "Check",
    "reporting.page": "Report",
    "scoring.comparison": "Comparison",
    "scoring.scores": "Scores",
    "search.results": "Combination Search",
    "training.cross_validation": "CrossValidation",
    "training.distillation": "Distillation",
    "training.quantisation": "Quantisation",
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names.split()}
# fmt: off
__all__ = [
    "Annotation", "Audit", "Check", "Combination", "Combiner", "Comparison", "Corpus",
    "Corrections", "CrossValidation", "Distillation", "EnsembleError", "EnsembleWarning", "Entity",
    "Extraction", "Extractor", "IncompleteError", "Learned", "Predictions", "Projection",
    "Quantisation", "Report", "Rule", "Run", "Scores", "Search", "Span", "Tagger", "__version__",
    "apply_corrections", "audit", "check", "compare", "convert", "cross_validate", "evaluate",
    "fetch", "fit", "init", "load", "project", "read", "references", "report", "search_combos",
    "train", "train_lm", "write",
]
# fmt: on


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version("ensemble-taggers")
    if name == "references":
        return import_module("ensemble.references")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ensemble' has no attribute {name!r}")
    return getattr(import_module(f"ensemble.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
