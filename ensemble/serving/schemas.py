"""The bodies of requests and responses, from which the OpenAPI description is made."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from ensemble.extraction.entities import Entity

_EXAMPLE = "She moved to Paris."


def whole_characters(text: str) -> str:
    """JSON can spell a lone surrogate, which no model's tokeniser reads."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"character {error.start} is half of a surrogate pair") from None
    return text


Text = Annotated[str, AfterValidator(whole_characters)]
Texts = Annotated[list[Text], Field(fail_fast=True)]


class Failure(BaseModel):
    error: str


class Health(BaseModel):
    status: Literal["UP"] = "UP"


class ExtractRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"text": _EXAMPLE}]})

    text: Text | None = None
    texts: Texts | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.text is None) == (self.texts is None):
            raise ValueError('give either "text", a string, or "texts", a list of strings')
        return self


class Entities(BaseModel):
    entities: list[Entity]


class Results(BaseModel):
    results: list[Entities]


class PipelineParameters(BaseModel):
    ignore_labels: list[str] = Field([], fail_fast=True)
    aggregation_strategy: Literal["simple", "first", "average", "max"] | None = Field(
        None, description="All give whole entities. `none`, a row for each subword, is refused."
    )


class PipelineRequest(BaseModel):
    inputs: Text | Texts = Field(examples=[_EXAMPLE])
    parameters: PipelineParameters | None = None


class EntityGroup(BaseModel):
    entity_group: str
    score: float
    word: str
    start: int
    end: int


class SetupRequest(BaseModel):
    label_config: Text = Field(alias="schema")


class Task(BaseModel):
    data: dict[str, Any]


class PredictRequest(BaseModel):
    tasks: list[Task] = Field(fail_fast=True)
    label_config: Text


def score_of(entity: Entity) -> float:
    """The one number that other protocols have room for."""
    return entity.confidence if entity.probability is None else entity.probability
