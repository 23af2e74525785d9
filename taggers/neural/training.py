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

_WARM_UP_FRACTION = 0.1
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
                group["lr"] = peak * learning_rate_factor(step, steps)
            take_step(optimiser, network.loss(inputs, batch, codes))
        checkpoint.finish_epoch(
            score(network.decode(dev.corpus, dev_inputs, dev_windows), dev).f1 if dev else 0.0
        )
    checkpoint.restore_best()
    progress.report(_TASK, 1, 1, f"kept epoch {state.best_epoch}")
    return state.best_epoch


def learning_rate_factor(step: int, steps: int) -> float:
    """Returns the fraction of the peak learning rate: a linear warm-up, then a linear decay."""
    done = (step + 0.5) / steps
    return min(done / _WARM_UP_FRACTION, (1 - done) / (1 - _WARM_UP_FRACTION))


def take_step(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(_parameters(optimiser), 1.0)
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

    def finish_epoch(self, dev_f1: float) -> None:
        """Saves the epoch. Ties go to the later, so a model that finds nothing yet trains on."""
        self.state.epochs_done += 1
        if dev_f1 >= self.state.best_f1:
            self.state.best_epoch, self.state.best_f1 = self.state.epochs_done, dev_f1
            self._best = list(map(copy_to_cpu, _parameters(self.optimiser)))
        tensors = optimiser_tensors(self.optimiser)
        tensors |= {f"{number}.best": best for number, best in enumerate(self._best)}
        with replacing(self.path) as draft:
            save_tensors(tensors, draft, {"standing": json.dumps(asdict(self.state))})

    def resume(self) -> None:
        if not self.path.exists():
            return
        with safe_open(self.path, framework="pt") as file:
            self.state = TrainingState(**json.loads(file.metadata()["standing"]))
        tensors = load_tensors(self.path)
        self._best = [tensors.pop(f"{n}.best") for n in range(len(_parameters(self.optimiser)))]
        restore_optimiser(self.optimiser, tensors)

    @torch.no_grad()
    def restore_best(self) -> None:
        for parameter, best in zip(_parameters(self.optimiser), self._best, strict=True):
            parameter.copy_(best)


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> dict[str, torch.Tensor]:
    """Returns each parameter and the optimiser's state for it, named like `3.now`, `3.exp_avg`."""
    return {
        f"{number}.{key}": tensor
        for number, parameter in enumerate(_parameters(optimiser))
        for key, tensor in {"now": parameter, **optimiser.state.get(parameter, {})}.items()
    }


@torch.no_grad()
def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: dict[str, torch.Tensor]) -> None:
    """Sets the parameters and the optimiser's state from what `optimiser_tensors` returned."""
    for number, parameter in enumerate(_parameters(optimiser)):
        parameter.copy_(tensors.pop(f"{number}.now"))
    states: dict[int, dict[str, torch.Tensor]] = {}
    for name, tensor in tensors.items():
        index, key = name.split(".")
        states.setdefault(int(index), {})[key] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": states})


def _parameters(optimiser: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]
