from collections.abc import Mapping, Sequence

import torch

from ensemble.core.lattice import Lattice
from taggers.neural.network import Inputs, Network
from taggers.pretrained.labels import ABSENT, read_labels

_IMPOSSIBLE = -1e4


class ForeignNetwork(Network[Inputs]):
    """Decoded without constraints, as its makers did: its labels do not tell BIO from IOB1."""

    def __init__(self, labels: Sequence[str], label_map: Mapping[str, str]) -> None:
        self.tagset, self.places = read_labels(labels, label_map)

    def in_our_order(self, scores: torch.Tensor) -> torch.Tensor:
        absent = torch.from_numpy(self.places == ABSENT)
        return scores.cpu()[:, self.places].masked_fill(absent, _IMPOSSIBLE)

    def lattice(self) -> Lattice:
        return Lattice(self.tagset, constrained=False)
