"""What `train-all` and `cross-validate` share: following a round, and telling how it went."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ensemble.commands.console import percent, say
from ensemble.core.errors import EnsembleError

if TYPE_CHECKING:
    from ensemble.scoring.scores import Scores
    from ensemble.training.stage import TrainingResult, TrainingStage


def follow(round: "TrainingStage", jobs: int, stage: str = "") -> list["TrainingResult"]:
    """Says each outcome as it comes, and returns them in the config's order."""
    outcomes = {}
    for outcome in round.carry_out(jobs):
        outcomes[outcome.member.name] = outcome
        cause = f": {outcome.error}" if outcome.error else ""
        say(f"{outcome.member.name}{stage}: {outcome.status}{cause}")
    return [outcomes[member.name] for member in round.members]


def all_succeeded(outcomes: Sequence["TrainingResult"]) -> bool:
    return not any(outcome.error for outcome in outcomes)


def require_success(outcomes: Sequence["TrainingResult"]) -> None:
    if failed := [outcome.member.name for outcome in outcomes if outcome.error]:
        raise EnsembleError(
            f"could not train {', '.join(failed)}",
            "Mend the cause above and run this again; what is finished is kept.",
        )


def outcome_json(outcome: "TrainingResult") -> dict[str, Any]:
    return {
        "name": outcome.member.name,
        "kind": outcome.member.kind,
        "status": outcome.status,
        "training_seconds": outcome.seconds,
        "error": outcome.error and str(outcome.error),
    }


def score_cells(scores: "Scores | None") -> list[str]:
    return [percent(getattr(scores, key, None)) for key in ("precision", "recall", "f1")]
