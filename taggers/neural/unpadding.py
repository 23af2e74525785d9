"""Keeps a batch's padding out of a transformer's linear layers, which are most of its work."""

import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

# In these, a position reads others only through attention, which masks the padding.
ARCHITECTURES = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")
_FEED_FORWARD_IN = re.compile(r"\.(intermediate\.dense|ffn\.lin1)$")
_FEED_FORWARD_OUT = re.compile(r"\.(\d+\.output\.dense|ffn\.lin2)$")
# With less padding than this share, copying the rows costs about as much as it saves.
_MIN_PADDING = 0.1


@contextmanager
def unpadded(model: Any, mask: torch.Tensor) -> Iterator[None]:
    """Has each linear layer compute only the positions in `mask`, and give zeros for the rest.

    A large job sorts its windows by length, and has little padding. A server's batch of a few
    sentences is about half padding. This is only for predicting on a CPU. Other threads that
    use the same model are not affected.
    """
    is_worthwhile = (
        model.config.model_type in ARCHITECTURES
        and model.device.type == "cpu"
        and not torch.is_grad_enabled()
        and mask.sum() < (1 - _MIN_PADDING) * mask.numel()
    )
    if not is_worthwhile:
        yield
        return
    rows, is_packed = mask.flatten().nonzero()[:, 0], False
    thread = threading.get_ident()

    def pack(_: object, inputs: tuple[torch.Tensor]) -> torch.Tensor | None:
        nonlocal is_packed
        if threading.get_ident() != thread:
            return None
        is_packed = inputs[0].shape[:-1] == mask.shape
        return inputs[0].flatten(0, 1).index_select(0, rows) if is_packed else None

    def unpack(_: object, __: object, output: torch.Tensor) -> torch.Tensor | None:
        if threading.get_ident() != thread or not is_packed:
            return None
        padded = output.new_zeros(mask.numel(), output.shape[1]).index_copy_(0, rows, output)
        return padded.unflatten(0, mask.shape)

    with ExitStack() as hooks:
        for name, layer in model.named_modules():
            if isinstance(layer, torch.nn.Linear):
                # Between a feed-forward block's two layers, the rows are widest, and stay packed.
                if not _FEED_FORWARD_OUT.search(name):
                    hooks.enter_context(layer.register_forward_pre_hook(pack))
                if not _FEED_FORWARD_IN.search(name):
                    hooks.enter_context(layer.register_forward_hook(unpack))
        yield
