"""Imports Flair with its logging silenced: it writes to stdout, where our results go."""

import logging

from flair.data import Dictionary
from flair.embeddings import FlairEmbeddings
from flair.models import LanguageModel, SequenceTagger

logging.getLogger("flair").handlers.clear()
logging.getLogger("flair").setLevel(logging.ERROR)

__all__ = ["Dictionary", "FlairEmbeddings", "LanguageModel", "SequenceTagger", "dictionary_of"]


def dictionary_of(items: list[str]) -> Dictionary:
    dictionary = Dictionary(add_unk=False)
    for item in items:
        dictionary.add_item(item)
    dictionary.add_unk = "<unk>" in items
    return dictionary
