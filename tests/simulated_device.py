"""A GPU made of CPU memory, which refuses what a real one would.

It knows which storages lie on it, and raises on mixed operands, on `.numpy()`, on lengths that
are not on the CPU and, as MPS, on float64. As CUDA it keeps each LSTM's weights in one buffer,
like cuDNN. It cannot show that a kernel exists, or how much memory or time it takes.
"""

from contextlib import contextmanager

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

CPU = torch.device("cpu")
# For each of these, the place of the argument that holds lengths, which must be on the CPU.
LENGTHS = {"_pack_padded_sequence": 1, "_pad_packed_sequence": 1, "lstm": 1}
ACROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}


def place_of(tensor):
    return getattr(tensor.untyped_storage(), "place", CPU)


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in tensors_in(part)]
    return [value] if isinstance(value, Tensor) else []


class SimulatedDevice(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.used = set()
        """The devices on which a layer has run."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "cuda"):
            return self._moved(name, args[0], args[1:], kwargs)
        if name in ("numpy", "__array__") and place_of(args[0]) != CPU:
            raise TypeError(f"can't convert {place_of(args[0])} device type tensor to numpy")
        if name in ACROSS_DEVICES:
            return function(*args, **kwargs)

        operands, lengths = list(args), None
        if name in LENGTHS and isinstance(args[LENGTHS[name]], Tensor):
            lengths = operands.pop(LENGTHS[name])
            if place_of(lengths) != CPU:
                raise RuntimeError("'lengths' argument should be a 1D CPU int64 tensor")
        if name in ("__getitem__", "__setitem__") and place_of(args[0]) != CPU:
            del operands[1]  # An index may stay on the CPU.
        given = tensors_in([*operands, *kwargs.values()])
        places = {place_of(t) for t in given if t.dim() or place_of(t) != CPU}
        if len(places) > 1:
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}: {places}")
        place = places.pop() if places else CPU
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
            place, kwargs["device"] = torch.device(kwargs["device"]), CPU
        if name in ("linear", "lstm"):
            self.used.add(place)

        result = function(*args, **kwargs)
        made = tensors_in(result[0] if lengths is not None and name != "lstm" else result)
        for tensor in made:
            if not any(tensor is operand for operand in given):
                _put(tensor, place)
        return result

    def _attribute(self, getter, tensor):
        value, name, place = getter(tensor), getter.__self__.__name__, place_of(tensor)
        if name == "grad" and value is not None:
            _put(value, place)
        return place if name == "device" and place != CPU else value

    def _moved(self, name, tensor, args, kwargs):
        copy = kwargs.pop("copy", False)
        place, dtype, *_ = torch._C._nn._parse_to(*(args if name == "to" else [name]), **kwargs)
        if args and isinstance(args[0], Tensor):
            place = place_of(args[0])
        place = place or place_of(tensor)
        if place.type == "meta" or tensor.is_meta:
            return tensor.to(place, dtype)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or place != place_of(tensor))
        return _put(moved, place)


def _put(tensor, place):
    if place.type == "mps" and tensor.dtype == torch.float64:
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
    if place != CPU:
        tensor.untyped_storage().place = place
    return tensor


def _flatten_parameters(rnn):
    weights = [weight for weight in rnn._flat_weights if isinstance(weight, Tensor)]
    if {weight.device.type for weight in weights} != {"cuda"}:
        return
    if len({weight.untyped_storage().data_ptr() for weight in weights}) > 1:
        buffer = torch.cat([weight.detach().flatten() for weight in weights])
        for weight, part in zip(weights, buffer.split([w.numel() for w in weights]), strict=True):
            weight.data = part.view_as(weight)


def _restore_location(storage, location):
    storage.place = torch.device(location)
    return storage


@contextmanager
def simulated(kind):
    """Gives the machine two GPUs of the kind `cuda`, or one of the kind `mps`."""
    with pytest.MonkeyPatch.context() as patch, SimulatedDevice() as device:
        patch.delenv("ENSEMBLE_DEVICE", raising=False)
        patch.setattr(torch.nn.RNNBase, "flatten_parameters", _flatten_parameters)
        patch.setattr(torch.serialization, "default_restore_location", _restore_location)
        patch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        patch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
        patch.setattr(torch.cuda, "device_count", lambda: 2 * (kind == "cuda"))
        patch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
        yield device
