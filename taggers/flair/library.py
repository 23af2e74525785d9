"""Imports Flair with its logging silenced: it writes to stdout, where our results go."""

import logging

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
]


def dictionary_of(items: list[str]) -> Dictionary:
    dictionary = Dictionary(add_unk=False)
    for item in items:
        dictionary.add_item(item)
    dictionary.add_unk = "<unk>" in items
    return dictionary


def emissions(
    pair_scores: torch.Tensor, lengths: torch.Tensor, transitions: torch.Tensor
) -> list[torch.Tensor]:
    """From what a tagger with a CRF returns: `pair_scores[window, token, to, from]` holds both."""
    padded = pair_scores[:, :, :, 0] - transitions[:, 0]
    return [scores[:length] for scores, length in zip(padded, lengths, strict=True)]
