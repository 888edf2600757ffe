"""Builds the application from its settings."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from starlette.types import ASGIApp

from roomprint.api.dependencies import AppContext
from roomprint.api.exception_handlers import ERROR_RESPONSES, register_exception_handlers
from roomprint.api.executor import create_executors
from roomprint.api.metrics import Metrics
from roomprint.api.middleware.authentication import AuthenticationMiddleware
from roomprint.api.middleware.compression import CompressionMiddleware
from roomprint.api.middleware.telemetry import TelemetryMiddleware
from roomprint.api.request_resources import DiskQuota
from roomprint.api.routes import (
    analysis,
    assessments,
    auralization,
    docs,
    estimates,
    frontend,
    observations,
    reports,
    rooms,
    separation,
    survey,
    sweep,
    system,
)
from roomprint.api.schemas.system import Problem
from roomprint.estimation.model import Model
from roomprint.separation.power_model import load_power_model
from roomprint.settings import Settings
from roomprint.store.database import open_database
from roomprint.store.repository import RoomRepository

ROUTE_MODULES = (
    estimates,
    observations,
    rooms,
    assessments,
    survey,
    reports,
    separation,
    auralization,
    analysis,
    sweep,
    system,
)
MIN_POOL_SIZE = 2  # one connection for the writer thread, and one for reads


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["schemas"]["Problem"] = Problem.model_json_schema()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}, {}]
        return schema


def create_app(settings: Settings, worker_count: int = 1) -> ASGIApp:
    """Load the models, open the database and build the application.

    Args:
        settings: The service's settings.
        worker_count: The number of processes that share `settings.database_connections`.

    Returns:
        The application inside its middleware.
    """
    model, metrics = Model(settings.model), Metrics()
    load_power_model()  # loaded now, so that the first separation does not pay for it
    pool_size = max(settings.database_connections // worker_count, MIN_POOL_SIZE)
    engine = open_database(settings.database_url, settings.database_timeout_s, pool_size)
    executors, disk_quota = (
        create_executors(settings, metrics),
        DiskQuota(settings.max_temporary_bytes, metrics),
    )

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(executors):
            yield
        engine.dispose()

    app = _Application(
        title="roomprint",
        summary="Tells how a room sounds from a few seconds of ordinary speech.",
        version=version("roomprint"),
        lifespan=lifespan,
        responses=ERROR_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # its spans would hold room ids
    )
    app.state.context = AppContext(settings, model, RoomRepository(engine), metrics, executors, disk_quota)
    for module in ROUTE_MODULES:
        app.include_router(module.router)
    frontend.mount_frontend(app)
    docs.mount_docs(app)
    register_exception_handlers(app)
    return TelemetryMiddleware(AuthenticationMiddleware(CompressionMiddleware(app), settings), metrics)
