"""The routes: our own, Hugging Face's token classification, and Label Studio's ML backend."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from ensemble.common.errors import EnsembleError
from ensemble.extraction.entities import Entity
from ensemble.serving import label_studio, schemas
from ensemble.serving.batching import Batcher, ExtractAll
from ensemble.serving.guard import Guard, error_response
from ensemble.serving.limits import Limits

_FAILURE: dict[str, Any] = {"model": schemas.Failure}
_routes = APIRouter(
    responses={
        401: _FAILURE | {"description": "The token is missing or wrong"},
        413: _FAILURE | {"description": "The body is too large"},
        422: _FAILURE | {"description": "The body is not as described"},
        503: _FAILURE | {"description": "The queue is full"},
    }
)


def create_app(extract_all: ExtractAll, token: str | None, limits: Limits) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Batcher]]:
        batcher = Batcher(extract_all)
        work = asyncio.create_task(batcher.run())
        yield {"batcher": batcher}
        work.cancel()
        with suppress(asyncio.CancelledError):
            await work

    app = FastAPI(
        title="ensemble",
        version=version("ensemble-taggers"),
        lifespan=lifespan,
        redoc_url=None,
        exception_handlers={HTTPException: _refused, RequestValidationError: _invalid},
        telemetry={"logs": False},  # It would record exceptions' messages, which may quote text.
    )
    app.add_middleware(Guard, token=token, limits=limits)
    app.get("/health", tags=["ensemble"])(health)
    # The guard checks the token, before any body is read. This only puts it in the description.
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []
    app.include_router(_routes, dependencies=bearer)
    return app


async def health() -> schemas.Health:
    """Answers once the models are loaded, however busy they are."""
    return schemas.Health()


@_routes.post("/extract", tags=["ensemble"])
async def extract(
    body: schemas.ExtractRequest, request: Request
) -> schemas.Entities | schemas.Results:
    """Finds the entities of one text, or of several. Offsets count code points."""
    if body.text is not None:
        (entities,) = await _entities(request, [body.text])
        return _of_document("", entities)
    found = await _entities(request, body.texts or [])
    return schemas.Results(results=[_of_document(str(n), own) for n, own in enumerate(found)])


@_routes.post("/", tags=["Hugging Face"])
async def token_classification(
    body: schemas.PipelineRequest, request: Request
) -> list[schemas.EntityGroup] | list[list[schemas.EntityGroup]]:
    """Answers as an Inference Endpoint for token classification does."""
    ignored = set(body.parameters.ignore_labels if body.parameters else ())
    texts = [body.inputs] if isinstance(body.inputs, str) else body.inputs
    groups = [
        [_entity_group(entity) for entity in entities if entity.type not in ignored]
        for entities in await _entities(request, texts)
    ]
    return groups[0] if isinstance(body.inputs, str) else groups


@_routes.post("/setup", tags=["Label Studio"])
async def setup(body: schemas.SetupRequest) -> dict[str, str]:
    """Checks that a project's labelling config has text to label."""
    with _blaming_the_request():
        label_studio.controls_in(body.label_config)
    return {"model_version": label_studio.MODEL_VERSION}


@_routes.post("/predict", tags=["Label Studio"])
async def predict(body: schemas.PredictRequest, request: Request) -> dict[str, list[Any]]:
    """Suggests regions for each task, under the project's own labels."""
    with _blaming_the_request():
        controls = label_studio.controls_in(body.label_config)
        fields = list(dict.fromkeys(control.field for control in controls))
        texts = [
            label_studio.text_in(task.data, field, number)
            for number, task in enumerate(body.tasks)
            for field in fields
        ]
    found = iter(await _entities(request, texts))
    by_task = ({field: next(found) for field in fields} for _ in body.tasks)
    return {"results": [label_studio.prediction(controls, own) for own in by_task]}


@_routes.post("/webhook", tags=["Label Studio"])
async def webhook() -> dict[str, str]:
    """Ignores a project's events, which Label Studio sends to every backend for training."""
    return {}


async def _entities(request: Request, texts: Sequence[str]) -> list[list[Entity]]:
    return await request.state.batcher.extract(texts, request.is_disconnected)


def _of_document(doc: str, entities: list[Entity]) -> schemas.Entities:
    return schemas.Entities(entities=[replace(entity, doc=doc) for entity in entities])


def _entity_group(entity: Entity) -> schemas.EntityGroup:
    return schemas.EntityGroup(
        entity_group=entity.type,
        score=schemas.score_of(entity),
        word=entity.text,
        start=entity.start,
        end=entity.end,
    )


@contextmanager
def _blaming_the_request() -> Iterator[None]:
    try:
        yield
    except EnsembleError as error:
        raise HTTPException(422, ". ".join(filter(None, error.args))) from None


async def _refused(_: Request, error: HTTPException) -> JSONResponse:
    return error_response(error)


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    """Names the first fault. FastAPI's own answer repeats the body, passwords and all."""
    fault = error.errors()[0]
    if fault["type"] == "json_invalid":
        message = f"the body is not JSON, at character {fault['loc'][1]}: {fault['ctx']['error']}"
        return error_response(HTTPException(400, message))
    # Within a union, pydantic adds the name of each alternative to the path.
    path = [str(key) for key in fault["loc"][1:] if "[" not in str(key)]
    message = f"{'.'.join(path) or 'the body'}: {fault['msg'].removeprefix('Value error, ')}"
    return error_response(HTTPException(422, message.encode(errors="replace").decode()))
