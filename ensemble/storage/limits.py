"""Bounds on input, far above real use, so that a wrong file is refused before it fills memory."""

from ensemble.common.errors import EnsembleError

FILE_BYTES = 2**30
LINE_CHARACTERS = 2**26


def check_size(size: int, name: str) -> None:
    if size > FILE_BYTES:
        raise EnsembleError(
            f"{name}: over the limit of {FILE_BYTES:,} bytes for one file, decompressed",
            "Split it into several files.",
        )


def check_line(length: int, place: str) -> None:
    if length > LINE_CHARACTERS:
        raise EnsembleError(
            f"{place}: over the limit of {LINE_CHARACTERS:,} characters for one line",
            "Check that this is the right file, and that it has its line ends.",
        )
