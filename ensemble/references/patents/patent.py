from dataclasses import dataclass


@dataclass(frozen=True)
class Patent:
    number: str
    """Country, number and kind, with no padding: `US8930553B2`."""
    text: str
    """Title, abstract, description and claims, with a blank line between paragraphs."""
    front_page: tuple[str, ...]
    """The non-patent literature that the front page lists."""
