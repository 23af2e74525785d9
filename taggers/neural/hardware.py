"""Where a network runs, and in which numbers."""

from functools import cache

import torch

from taggers.neural import Precision

_FIRST_GPU_WITH_BF16 = 8


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(precision: Precision) -> torch.autocast:
    in_bf16 = precision == "bf16" or (precision == "auto" and _is_fast_at_bf16())
    return torch.autocast(best_device().type, torch.bfloat16, enabled=in_bf16)


@cache
def _is_fast_at_bf16() -> bool:
    """Hardware that only emulates it is several times slower than in fp32."""
    if torch.cuda.is_available():
        return torch.cuda.get_device_capability()[0] >= _FIRST_GPU_WITH_BF16
    # Not every torch that we allow has a public name for this.
    has_instructions = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return has_instructions() and torch.backends.mkldnn.is_available()
