"""The training loop and its checkpoints.

The libraries' own trainers swallow Ctrl-C and save pickles.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open

from ensemble.common import progress
from ensemble.core.annotation import Annotation
from ensemble.scoring.scores import score
from ensemble.storage.files import replacing
from taggers.neural import NeuralSettings
from taggers.neural.hardware import copy_to_cpu, load_tensors, save_tensors
from taggers.neural.network import TrainableNetwork
from taggers.neural.windows import sample_windows, shuffled_batches

_WARM_UP_SHARE = 0.1
_TASK = "training"


def train_network(
    network: TrainableNetwork[Any],
    train: Annotation,
    dev: Annotation | None,
    settings: NeuralSettings,
    checkpoints: Path,
) -> int:
    """Trains a network, leaves it as after its best epoch on dev, and returns that epoch."""
    dev = dev if settings.epochs > 1 else None  # There is no epoch to choose.
    inputs, windows = network.prepare(train.corpus, reused=True)
    dev_inputs, dev_windows = network.prepare(dev.corpus, reused=True) if dev else (None, [])
    if dev:  # One sample serves to compare the epochs, at a fraction of the cost.
        rng = np.random.default_rng(settings.seed)
        dev_windows = sample_windows(dev_windows, dev.codes(), settings.empty_window_ratio, rng)
    codes = train.codes(network.tagset.scheme)
    optimiser = torch.optim.AdamW(network.parameter_groups(), fused=True)
    peak_rates = [group["lr"] for group in optimiser.param_groups]
    checkpoint = Checkpoint(checkpoints / "epoch.safetensors", optimiser)
    checkpoint.resume()
    state = checkpoint.state

    for epoch in range(state.epochs_done, settings.epochs):
        if epoch - state.best_epoch >= settings.patience:
            break
        # Seeding every epoch afresh makes a resumed run repeat an unbroken one.
        rng = np.random.default_rng([settings.seed, epoch])
        torch.manual_seed(rng.integers(2**31))
        sample = sample_windows(windows, codes, settings.empty_window_ratio, rng)
        batches = shuffled_batches(sample, settings.batch_size, rng)
        steps = settings.epochs * len(batches)
        note = f"epoch {epoch + 1} of {settings.epochs}"
        if epoch and dev:
            note += f", best dev F1 {state.best_f1 * 100:.2f}"

        network.module.train()
        for step, batch in enumerate(batches, start=epoch * len(batches)):
            progress.report(_TASK, step, steps, note)
            for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
                group["lr"] = peak * rate_share(step, steps)
            take_step(optimiser, network.loss(inputs, batch, codes))
        checkpoint.finish_epoch(
            score(network.decode(dev.corpus, dev_inputs, dev_windows), dev).f1 if dev else 0.0
        )
    checkpoint.restore_best()
    progress.report(_TASK, 1, 1, f"kept epoch {state.best_epoch}")
    return state.best_epoch


def rate_share(step: int, steps: int) -> float:
    """Returns the share of the peak learning rate: a linear warm-up, then a linear decay."""
    done = (step + 0.5) / steps
    return min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE))


def take_step(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    torch.nn.utils.clip_grad_norm_(parameters, 1.0)
    optimiser.step()


@dataclass
class TrainingState:
    epochs_done: int = 0
    best_epoch: int = 0
    best_f1: float = 0.0


@dataclass
class Checkpoint:
    """The state of training after an epoch, in one safetensors file."""

    path: Path
    optimiser: torch.optim.Optimizer
    state: TrainingState = field(default_factory=TrainingState)
    _best: list[torch.Tensor] = field(default_factory=list)

    @property
    def parameters(self) -> list[torch.Tensor]:
        return [parameter for group in self.optimiser.param_groups for parameter in group["params"]]

    def finish_epoch(self, dev_f1: float) -> None:
        """Saves the epoch. Ties go to the later, so a model that finds nothing yet trains on."""
        self.state.epochs_done += 1
        if dev_f1 >= self.state.best_f1:
            self.state.best_epoch, self.state.best_f1 = self.state.epochs_done, dev_f1
            self._best = list(map(copy_to_cpu, self.parameters))
        tensors: dict[str, torch.Tensor] = {}
        for number, parameter in enumerate(self.parameters):
            moments = self.optimiser.state.get(parameter, {})
            named = {"now": parameter, "best": self._best[number], **moments}
            tensors |= {f"{number}.{key}": tensor for key, tensor in named.items()}
        with replacing(self.path) as draft:
            save_tensors(tensors, draft, {"standing": json.dumps(asdict(self.state))})

    def resume(self) -> None:
        if not self.path.exists():
            return
        with safe_open(self.path, framework="pt") as file:
            self.state = TrainingState(**json.loads(file.metadata()["standing"]))
        states = by_parameter(load_tensors(self.path))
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
