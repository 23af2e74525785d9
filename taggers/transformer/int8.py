"""A fine-tuned encoder with 8-bit weights, run by ONNX Runtime in the place of torch."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any, Self

import torch
from transformers import AutoConfig, AutoModelForTokenClassification

from ensemble.core.errors import EnsembleError

GRAPH = "model.onnx"


class Int8Model(torch.nn.Module):
    """Answers to as much of a transformers model's interface as `Encoder` uses."""

    device = torch.device("cpu")

    def __init__(self, config: Any, graph: bytes) -> None:
        import onnxruntime

        super().__init__()
        self.config, self._graph = config, graph
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    @classmethod
    def of(cls, model: Any) -> Self:
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            logging.disable(logging.WARNING)
            try:
                return cls(model.config, _quantised(model, Path(scratch)))
            except Exception as error:  # Each of the three libraries has errors of its own.
                cause = str(error).strip().splitlines()[0]
                raise EnsembleError(f"this model cannot be turned into ONNX: {cause}") from error
            finally:
                logging.disable(logging.NOTSET)

    @classmethod
    def from_pretrained(cls, folder: Path, **_: object) -> Self:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        return cls(config, (folder / GRAPH).read_bytes())

    def save_pretrained(self, folder: Path, **_: object) -> None:
        self.config.save_pretrained(folder)
        (folder / GRAPH).write_bytes(self._graph)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> list[torch.Tensor]:
        """A window at a time: activations are scaled by batch, so neighbours would sway a tag."""
        logits = torch.zeros(*input_ids.shape, self.config.num_labels)
        for row, length in enumerate(attention_mask.sum(dim=1).tolist()):
            ids = input_ids[row : row + 1, :length].cpu().numpy()
            (scores,) = self._session.run(None, {"input_ids": ids})
            logits[row, :length] = torch.from_numpy(scores[0])
        return [logits]


def _quantised(model: Any, scratch: Path) -> bytes:
    from onnxruntime.quantization import QuantType, quantize_dynamic

    # Plain attention traces for any length, which the fused kinds do not always.
    plain = AutoModelForTokenClassification.from_config(model.config, attn_implementation="eager")
    plain.load_state_dict(model.state_dict())
    torch.onnx.export(
        plain.eval(),
        (torch.full((1, 8), 5),),
        scratch / "fp32.onnx",
        input_names=["input_ids"],
        output_names=["logits"],
        dynamic_axes={name: {1: "length"} for name in ("input_ids", "logits")},
        opset_version=17,
        dynamo=False,
    )
    quantize_dynamic(
        scratch / "fp32.onnx",
        scratch / GRAPH,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=True,  # Sums of full 8-bit products overflow on CPUs without VNNI.
        weight_type=QuantType.QInt8,
    )
    return (scratch / GRAPH).read_bytes()
