"""Decodes tag strings into spans, and detects their scheme."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ensemble.common.arrays import Ints, factorise, ints
from ensemble.common.errors import EnsembleError, excerpt
from ensemble.core import schemes
from ensemble.core.annotation import Annotation
from ensemble.core.corpus import Corpus
from ensemble.core.schemes import (
    IN_BIOES,
    OUTSIDE,
    PREFIXED_TAG,
    SUFFIXED_TAG,
    TOKENS,
    Scheme,
    TagSet,
    Task,
    is_outside,
    split_tag,
)

MOST_TYPES = 1000

_BARE_TYPE = re.compile(r"(?![-\d.]+\Z)(?=.*\w)[^\t\r\n\[]*[^\s_-]")


@functools.lru_cache(maxsize=1024)
def is_tag(text: str) -> bool:
    """Returns whether this is O or a prefixed tag. A bare type such as `LOC` could be a word."""
    return is_outside(text) or split_tag(text) is not None


@dataclass(frozen=True)
class DecodedTags:
    annotation: Annotation
    scheme: Scheme
    repairs: Ints
    """The tokens whose tags are ill-formed in that scheme."""
    notes: tuple[str, ...] = ()


def decode_tags(corpus: Corpus, tags: Iterable[str], task: Task = "entities") -> DecodedTags:
    """Decodes a tag for each token. Under the task `tokens`, any text is a label."""
    return decode_distinct_tags(corpus, *factorise(tags), task)


def decode_distinct_tags(
    corpus: Corpus, tags: Sequence[str], ids: Ints, task: Task = "entities"
) -> DecodedTags:
    """Decodes `tags[ids]`, parsing each distinct tag once."""
    if task == "tokens":
        types = _within_limit(sorted(set(tags)), corpus)
        starts, type_ids = np.arange(len(ids)), ints(map(types.index, tags))[ids]
        annotation = Annotation(corpus, starts, starts + 1, type_ids, types, task=task)
        return DecodedTags(annotation, TOKENS, ints([]))
    parsed = _parse(corpus, tags, ids)
    # Every scheme's prefixes mean what they do in BIOES, so one reading serves them all.
    lenient = TagSet(
        schemes.BIOES, _within_limit(sorted({name for _, name in parsed.values()}), corpus)
    )
    type_id = {name: number for number, name in enumerate(lenient.types)}
    type_ids = ints(type_id[parsed[tag][1]] if tag in parsed else -1 for tag in tags)
    prefixes = [parsed[tag][0] if tag in parsed else OUTSIDE for tag in tags]

    codes = np.zeros(len(tags), dtype=np.int32)
    for number, prefix in enumerate(prefixes):
        if prefix != OUTSIDE:
            codes[number] = lenient.code(IN_BIOES.get(prefix, prefix), type_ids[number])
    annotation = Annotation.from_codes(corpus, codes[ids], lenient)

    # The scheme is the one whose encoding of these spans differs least from the input.
    repairs = {}
    for scheme in _candidate_schemes(set(prefixes)):
        encoded = annotation.codes(scheme)
        prefix_ids = [scheme.prefixes.index(p) if p in scheme.prefixes else -1 for p in prefixes]
        inside = np.flatnonzero(encoded)
        repairs[scheme] = inside[
            ints(prefix_ids)[ids[inside]] != (encoded[inside] - 1) % len(scheme.prefixes)
        ]
    scheme = min(repairs, key=lambda scheme: len(repairs[scheme]))
    notes: tuple[str, ...] = ()
    if len(parsed) == len(tags) > 1 and all(name == tag for tag, (_, name) in parsed.items()):
        notes = (
            f"took runs of {excerpt(tags[0])} and the like for entities, though no tag is O; "
            "for a label on each token, set `task` to tokens",
        )
    return DecodedTags(annotation, scheme, repairs[scheme], notes)


def _within_limit(types: Sequence[str], corpus: Corpus) -> tuple[str, ...]:
    if len(types) > MOST_TYPES:
        raise EnsembleError(
            f"{corpus.locate(0)}: over the limit of {MOST_TYPES:,} entity types",
            "Check that these are the tags; `tag_column` says where they are.",
        )
    return tuple(types)


def _parse(corpus: Corpus, tags: Sequence[str], ids: Ints) -> dict[str, tuple[str, str]]:
    """The prefix and type of each tag but O. Either all tags have prefixes, or none."""
    counts = dict(zip(tags, np.bincount(ids, minlength=len(tags)).tolist(), strict=True))
    splits = {tag: split_tag(tag) for tag in tags if not is_outside(tag)}
    suffixed = [SUFFIXED_TAG.fullmatch(tag) for tag in splits]
    if all(suffixed) and not all(map(PREFIXED_TAG.fullmatch, splits)):
        # Beside `LOC-B`, the tag `E-MAIL-B` begins an `E-MAIL`.
        splits = {match[0]: (match[2], match[1]) for match in filter(None, suffixed)}
    prefixed = {tag: split for tag, split in splits.items() if split}
    bare = [tag for tag, split in splits.items() if not split]
    # A bare type may look like `E-MAIL`, but never like `B-LOC`. With that and no O, the bare
    # tags are another word for O.
    clearly_prefixed = [tag for tag in prefixed if tag.startswith(("B-", "I-"))]
    mostly_prefixed = sum(map(counts.__getitem__, prefixed)) >= sum(map(counts.__getitem__, bare))
    if mostly_prefixed or (clearly_prefixed and len(splits) == len(tags)):
        parsed, invalid = prefixed, bare
    else:
        parsed = {tag: ("I", tag) for tag in splits}
        invalid = clearly_prefixed + [tag for tag, (_, name) in prefixed.items() if name in bare]
        invalid += [tag for tag in bare if not _BARE_TYPE.fullmatch(tag)]
    if not invalid:
        return parsed

    tag_ids = {tag: number for number, tag in enumerate(tags)}
    first = int(np.isin(ids, [tag_ids[tag] for tag in invalid]).argmax())
    example = next((tag for tag in parsed if tag not in invalid), "B-LOC")
    remedy = f"Write the letter O outside entities, and a tag such as {example!r} inside them."
    if len(splits) == len(tags):
        remedy += " For a label on each token, set `task` to tokens."
    cause = f"{excerpt(tags[ids[first]])} is not a tag like the others"
    raise EnsembleError(f"{corpus.locate(first)}: {cause}", remedy)


def _candidate_schemes(prefixes: set[str]) -> list[Scheme]:
    if prefixes & {"L", "U"}:
        return [schemes.BILOU]
    if "M" in prefixes:
        return [schemes.BMES]
    if prefixes & {"E", "S"}:
        return [schemes.BIOES, schemes.IOE2]
    return [schemes.IO] if prefixes - {OUTSIDE} == {"I"} else [schemes.BIO, schemes.IOB1]
