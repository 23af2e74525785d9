"""Imports Flair, silences its logging to stdout, and keeps it on our device."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import flair
import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import FlairEmbeddings, WordEmbeddings
from flair.models import LanguageModel, SequenceTagger

logging.getLogger("flair").handlers.clear()
logging.getLogger("flair").setLevel(logging.ERROR)

__all__ = [
    "Dictionary",
    "FlairEmbeddings",
    "LanguageModel",
    "Sentence",
    "SequenceTagger",
    "WordEmbeddings",
    "dictionary_of",
    "emissions",
    "flair_on",
]
_DEVICE_LOCK = threading.RLock()


@contextmanager
def flair_on(device: torch.device) -> Iterator[None]:
    """Sets the global on which Flair builds models and tensors, and then gives it back."""
    with _DEVICE_LOCK:
        before, flair.device = flair.device, device
        try:
            yield
        finally:
            flair.device = before


def dictionary_of(items: list[str]) -> Dictionary:
    dictionary = Dictionary(add_unk=False)
    for item in items:
        dictionary.add_item(item)
    dictionary.add_unk = "<unk>" in items
    return dictionary


def emissions(
    pair_scores: torch.Tensor, lengths: torch.Tensor, transitions: torch.Tensor
) -> list[torch.Tensor]:
    """Takes the transitions out of `pair_scores[window, token, to, from]`, which a CRF returns."""
    padded = pair_scores[:, :, :, 0] - transitions[:, 0]
    return [scores[:length] for scores, length in zip(padded, lengths, strict=True)]
