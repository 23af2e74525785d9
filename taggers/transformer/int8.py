"""A fine-tuned encoder with 8-bit weights, run by ONNX Runtime in the place of torch."""

import logging
import shutil
import tempfile
import warnings
import weakref
from pathlib import Path
from typing import Any, Self

import torch
from transformers import AutoConfig, AutoModelForTokenClassification

from ensemble.common.errors import EnsembleError

GRAPH = "model.onnx"
_MAX_GRAPH_BYTES = 2 * 10**9  # A graph is a protobuf, which holds under 2 GiB.


class Int8Model(torch.nn.Module):
    """Implements as much of a transformers model's interface as `Encoder` uses."""

    device = torch.device("cpu")

    def __init__(self, config: Any, folder: Path) -> None:
        import onnxruntime

        super().__init__()
        self.config, self._folder = config, folder
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(folder / GRAPH), options, ["CPUExecutionProvider"]
        )

    @classmethod
    def of(cls, model: Any) -> Self:
        """Quantises a model, into a temporary folder that lasts as long as the result."""
        folder = tempfile.TemporaryDirectory(prefix="ensemble-", ignore_cleanup_errors=True)
        with warnings.catch_warnings(action="ignore"):
            logging.disable(logging.WARNING)
            try:
                _quantise(model, Path(folder.name, GRAPH))
                quantised = cls(model.config, Path(folder.name))
            except Exception as error:  # Each of the three libraries has errors of its own.
                cause = (str(error).strip() or repr(error)).splitlines()[0]
                raise EnsembleError(f"this model cannot be turned into ONNX: {cause}") from error
            finally:
                logging.disable(logging.NOTSET)
        weakref.finalize(quantised, folder.cleanup)
        return quantised

    @classmethod
    def from_pretrained(cls, folder: Path, **_: object) -> Self:
        return cls(AutoConfig.from_pretrained(folder, trust_remote_code=False), folder)

    def save_pretrained(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        for file in self._folder.glob(f"{GRAPH}*"):
            shutil.copyfile(file, folder / file.name)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> list[torch.Tensor]:
        """Reads each window alone: activations are scaled by batch, so others would affect it."""
        logits = torch.zeros(*input_ids.shape, self.config.num_labels)
        for row, length in enumerate(attention_mask.sum(dim=1).tolist()):
            ids = input_ids[row : row + 1, :length].cpu().numpy()
            (scores,) = self._session.run(None, {"input_ids": ids})
            logits[row, :length] = torch.from_numpy(scores[0])
        return [logits]


def model_class_for(source: str | Path) -> Any:
    """Returns the class that loads a model. Only a `Path`, which we saved, can hold a graph."""
    is_quantised = isinstance(source, Path) and (source / GRAPH).exists()
    return Int8Model if is_quantised else AutoModelForTokenClassification


def _quantise(model: Any, graph: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    # Plain attention traces for any length, which the fused kinds do not always.
    plain = AutoModelForTokenClassification.from_config(model.config, attn_implementation="eager")
    plain.float().load_state_dict(model.state_dict())
    with tempfile.TemporaryDirectory(prefix="ensemble-") as scratch:
        exported = str(Path(scratch, GRAPH))  # Only beside a `str` are weights past 2 GiB written.
        torch.onnx.export(
            plain.eval(),
            (torch.full((1, 8), 5),),
            exported,
            input_names=["input_ids"],
            output_names=["logits"],
            dynamic_axes={name: {1: "length"} for name in ("input_ids", "logits")},
            opset_version=17,
            dynamo=False,
        )
        quantize_dynamic(
            exported,
            graph,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,  # Sums of full 8-bit products overflow on CPUs without VNNI.
            weight_type=QuantType.QInt8,
            use_external_data_format=sum(p.nbytes for p in plain.parameters()) > _MAX_GRAPH_BYTES,
        )
