"""The state of training after an epoch, in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from ensemble.storage.files import replacing


@dataclass
class TrainingState:
    epochs_done: int = 0
    best_epoch: int = 0
    best_f1: float = 0.0


@dataclass
class Checkpoint:
    path: Path
    optimiser: torch.optim.Optimizer
    state: TrainingState = field(default_factory=TrainingState)
    _best: list[torch.Tensor] = field(default_factory=list)

    @property
    def parameters(self) -> list[torch.Tensor]:
        return [parameter for group in self.optimiser.param_groups for parameter in group["params"]]

    def finish_epoch(self, dev_f1: float) -> None:
        """Ties go to the later epoch, so a model that finds nothing yet keeps training."""
        self.state.epochs_done += 1
        if dev_f1 >= self.state.best_f1:
            self.state.best_epoch, self.state.best_f1 = self.state.epochs_done, dev_f1
            self._best = [parameter.detach().cpu().clone() for parameter in self.parameters]
        tensors: dict[str, torch.Tensor] = {}
        for number, parameter in enumerate(self.parameters):
            moments = self.optimiser.state.get(parameter, {})
            named = {"now": parameter, "best": self._best[number], **moments}
            tensors |= {
                f"{number}.{key}": t.detach().cpu().contiguous().clone() for key, t in named.items()
            }
        with replacing(self.path) as draft:
            save_file(tensors, draft, metadata={"standing": json.dumps(asdict(self.state))})

    def resume(self) -> None:
        if not self.path.exists():
            return
        with safe_open(self.path, framework="pt") as file:
            self.state = TrainingState(**json.loads(file.metadata()["standing"]))
        states = by_parameter(load_file(self.path))
        self._assign([states[number].pop("now") for number in sorted(states)])
        self._best = [states[number].pop("best") for number in sorted(states)]
        stepped = {number: state for number, state in states.items() if state}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": stepped})

    def restore_best(self) -> None:
        self._assign(self._best)

    @torch.no_grad()
    def _assign(self, values: list[torch.Tensor]) -> None:
        for parameter, value in zip(self.parameters, values, strict=True):
            parameter.copy_(value)


def by_parameter(tensors: dict[str, torch.Tensor]) -> dict[int, dict[str, torch.Tensor]]:
    """Groups tensors named like `3.exp_avg` by their numbers, as an optimiser keeps them."""
    states: dict[int, dict[str, torch.Tensor]] = {}
    for name, tensor in tensors.items():
        number, key = name.split(".")
        states.setdefault(int(number), {})[key] = tensor
    return states
