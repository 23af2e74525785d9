"""A bottom-k sketch of labelled passages, to estimate how far two sets of labels overlap."""

import zlib

import numpy as np

from ensemble.core.annotation import Annotation

_SIZE = 500
_CONTEXT_TOKENS, _MIN_TOKENS = 4, 6
"""A shorter passage, such as a dateline, recurs in unrelated text."""
_MIN_MATCHES = 3


def sketch_of(gold: Annotation) -> str:
    """Returns the smallest hashes of the passages around the entities, in hexadecimal."""
    return np.array(sorted(_hashes(gold))[:_SIZE], dtype=">u4").tobytes().hex()


def share_in(sketch: str, gold: Annotation) -> float:
    """Estimates the share of the gold's entities whose passages were among those sketched."""
    known = set(np.frombuffer(bytes.fromhex(sketch), dtype=">u4").tolist())
    limit = max(known) if len(known) == _SIZE else 2**32
    sampled = {value for value in _hashes(gold) if value <= limit}
    matches = len(sampled & known)
    return matches / len(sampled) if matches >= _MIN_MATCHES else 0.0


def _hashes(gold: Annotation) -> set[int]:
    tokens, bounds = gold.corpus.tokens, gold.corpus.sentence_bounds
    sentences = np.searchsorted(bounds, gold.starts, "right")
    starts = np.maximum(gold.starts - _CONTEXT_TOKENS, bounds[sentences - 1]).tolist()
    ends = np.minimum(gold.ends + _CONTEXT_TOKENS, bounds[sentences]).tolist()
    passages = (
        "".join(tokens[start:end])
        for start, end in zip(starts, ends, strict=True)
        if end - start >= _MIN_TOKENS
    )
    return {zlib.crc32(passage.encode(errors="replace")) for passage in passages if passage}
