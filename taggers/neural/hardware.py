"""Chooses a network's device and precision, and saves and loads its tensors."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from ensemble.common import machine
from ensemble.common.errors import EnsembleError
from taggers.neural import Precision

_FIRST_GPU_WITH_BF16 = 8


def choose_device() -> torch.device:
    """Returns the device that the user chose, or else the best of CUDA, MPS and the CPU."""
    present = [f"cuda:{n}" for n in range(torch.cuda.is_available() and torch.cuda.device_count())]
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    chosen = machine.chosen_device()
    name = {"auto": present[0], "cuda": "cuda:0"}.get(chosen, chosen)
    if name not in present:
        raise EnsembleError(
            f"torch {torch.__version__} finds no device {chosen!r} here",
            f"Set `device` or {machine.DEVICE} to {' or '.join(present)}, or install a build of "
            "torch for your GPU.",
        )
    if torch.get_num_threads() > (cores := machine.cores()):  # torch does not see a CPU quota.
        torch.set_num_threads(cores)
    return torch.device(name)


def mixed_precision(precision: Precision, device: torch.device) -> AbstractContextManager[object]:
    if precision == "bf16" or (precision == "auto" and _is_fast_at_bf16(device)):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


def _is_fast_at_bf16(device: torch.device) -> bool:
    """Hardware that only emulates bf16 is several times slower in it than in fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= _FIRST_GPU_WITH_BF16
    # Not every torch that we allow has a public name for this.
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return device.type == "cpu" and has_instructions() and torch.backends.mkldnn.is_available()


def copy_to_cpu(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()


def save_tensors(
    tensors: Mapping[str, torch.Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """Saves copies, as cuDNN keeps an LSTM's weights in one buffer and safetensors refuses that."""
    save_file({name: copy_to_cpu(tensor) for name, tensor in tensors.items()}, path, metadata)


def load_tensors(path: Path) -> dict[str, torch.Tensor]:
    """Loads copies, as Windows cannot replace a file while tensors are mapped from it."""
    return {name: tensor.clone() for name, tensor in load_file(path).items()}
