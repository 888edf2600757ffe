"""Operational routes: probes, metrics, the caller and the model."""

import asyncio

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from roomprint.api.dependencies import AppContextDep, OwnerDep
from roomprint.api.routing import create_router
from roomprint.api.schemas.system import Caller, Health, ModelCard
from roomprint.errors import DatabaseError

READINESS_TIMEOUT_S = 3

router = create_router("operations")


@router.get("/health/live", operation_id="live")
async def check_liveness() -> Health:
    """Succeeds for as long as the process runs."""
    return Health()


@router.get("/health/ready", operation_id="ready")
async def check_readiness(context: AppContextDep) -> Health:
    """Succeeds while the database responds."""
    try:
        async with asyncio.timeout(READINESS_TIMEOUT_S):
            await context.executors.database.run(context.repository.ping)
    except TimeoutError:
        raise DatabaseError(f"The readiness query did not complete in {READINESS_TIMEOUT_S} s.") from None
    return Health()


@router.get("/caller", operation_id="get_caller")
async def get_caller(owner: OwnerDep) -> Caller:
    """Returns the owner that the request's API key belongs to."""
    return Caller(owner=owner)


@router.get("/model", operation_id="get_model")
async def get_model(context: AppContextDep) -> ModelCard:
    """Returns the model's metadata and its card."""
    card_path = context.model.path.with_suffix(".md")
    card = card_path.read_text("utf-8") if card_path.is_file() else None
    return ModelCard(**vars(context.model.metadata), card=card)


@router.get("/metrics", operation_id="get_metrics", response_class=PlainTextResponse)
async def get_metrics(context: AppContextDep) -> Response:
    """Returns the Prometheus metrics, summed over the workers."""
    exposition = await run_in_threadpool(context.metrics.render_exposition)
    return Response(exposition, media_type=CONTENT_TYPE_PLAIN_0_0_4)
