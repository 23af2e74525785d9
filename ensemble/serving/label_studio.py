"""Label Studio's ML backend: reads a project's labelling config, and suggests regions for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ensemble.combiners.label_maps.applying import as_wanted
from ensemble.combiners.label_maps.names import is_generic
from ensemble.common.errors import EnsembleError, excerpt
from ensemble.extraction.entities import Entity
from ensemble.formats.shared.editing import OUR_NAME
from ensemble.serving.schemas import score_of, whole_characters
from ensemble.storage.markup import Element, parse_xml

MODEL_VERSION = OUR_NAME


@dataclass(frozen=True)
class Control:
    """A `<Labels>` tag, with the `<Text>` that it labels."""

    from_name: str
    to_name: str
    field: str
    """The key of the text in a task's data, or a dotted path to it."""
    labels: Mapping[str, str]
    """The label that is stored, by each name that stands for it. Empty if tasks bring their own."""

    def label_for(self, kind: str) -> str | None:
        if not self.labels:
            return kind or None
        if is_generic(kind) and len(set(self.labels.values())) == 1:
            return next(iter(self.labels.values()))
        return self.labels.get(as_wanted([kind], list(self.labels)).get(kind, kind))

    def regions(self, entities: Sequence[Entity]) -> Iterator[dict[str, Any]]:
        """Yields the entities that it has a label for. The editor counts code points, as we do."""
        labels = {kind: self.label_for(kind) for kind in {entity.type for entity in entities}}
        for entity in entities:
            if label := labels[entity.type]:
                span = {"start": entity.start, "end": entity.end, "text": entity.text}
                yield {
                    "from_name": self.from_name,
                    "to_name": self.to_name,
                    "type": "labels",
                    "value": span | {"labels": [label]},
                    "score": score_of(entity),
                }


def controls_in(label_config: str) -> list[Control]:
    root = parse_xml(label_config.strip(), "the labelling config")
    texts = {text["name"]: text for _, text in _tags(root, "text") if "name" in text}
    controls = [
        Control(own.get("name", ""), name, _field_of(texts[name]), _labels_in(element))
        for element, own in _tags(root, "labels")
        for name in own.get("toname", "").split(",")
        if name in texts
    ]
    if not controls:
        raise EnsembleError(
            "the labelling config has no <Labels> whose toName is a <Text>",
            "Start from Label Studio's template for named entity recognition.",
        )
    return controls


def text_in(data: Mapping[str, Any], field: str, number: int) -> str:
    value: Any = data
    for key in [field] if field in data else field.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    if not isinstance(value, str):
        raise EnsembleError(f"tasks.{number}: its data has no text under {excerpt(field)}")
    try:
        return whole_characters(value)
    except ValueError as error:
        raise EnsembleError(f"tasks.{number}: {error}") from None


def prediction(
    controls: Sequence[Control], found: Mapping[str, Sequence[Entity]]
) -> dict[str, Any]:
    """Returns a task's prediction, given the entities of each field.

    Its score is that of its least likely region, so that doubtful tasks sort first.
    """
    regions = [region for control in controls for region in control.regions(found[control.field])]
    return {
        "model_version": MODEL_VERSION,
        "score": min((region["score"] for region in regions), default=None),
        "result": [{"id": f"{OUR_NAME}-{n}"} | region for n, region in enumerate(regions)],
    }


def _tags(root: Element, name: str) -> Iterator[tuple[Element, dict[str, str]]]:
    """Yields the elements of a name with their attributes, ignoring case as the editor does."""
    for element in root.iter("*"):
        if element.tag.lower() == name:
            yield element, {key.lower(): value for key, value in element.items()}


def _field_of(text: Mapping[str, str]) -> str:
    value, name = text.get("value", ""), excerpt(text["name"])
    if text.get("valuetype", "").lower() == "url":
        raise EnsembleError(
            f"the <Text> {name} holds a URL, and this server fetches nothing",
            "Import the texts themselves, and drop its valueType.",
        )
    if not value.startswith("$") or "$" in value[1:]:
        raise EnsembleError(f'the <Text> {name} must show one field, as in value="$text"')
    return value[1:]


def _labels_in(control: Element) -> dict[str, str]:
    labels: dict[str, str] = {}
    predicted: dict[str, str] = {}
    for _, label in _tags(control, "label"):
        if value := label.get("value"):
            stored = label.get("alias") or value
            labels |= {value: stored, stored: stored}
            names = map(str.strip, label.get("predicted_values", "").split(","))
            predicted |= dict.fromkeys(filter(None, names), stored)
    return labels | predicted
