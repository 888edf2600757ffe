"""The report of a stored room."""

import re
from urllib.parse import quote

from fastapi.responses import HTMLResponse

from roomprint.api.dependencies import AppContextDep, RoomKeyDep
from roomprint.api.routing import create_router
from roomprint.api.schemas.assessments import OccupantsQuery, UseQuery
from roomprint.reporting.room_report import CONTENT_SECURITY_POLICY
from roomprint.services.assessment import build_room_requirements
from roomprint.services.report import build_report
from roomprint.services.rooms import get_room_estimate

router = create_router("assessments")


@router.get("/rooms/{room_id}/report", operation_id="get_report", response_class=HTMLResponse)
def get_report(
    context: AppContextDep, key: RoomKeyDep, use: UseQuery = None, occupants: OccupantsQuery = None
) -> HTMLResponse:
    """One self-contained HTML document to print or send. A room without a target gets no verdict."""
    room, estimate = get_room_estimate(context.repository, context.model, key)
    name = room.name or room.id
    file_name = quote("-".join([*re.findall(r"\w+", name), "report.html"]))
    return HTMLResponse(
        build_report(name, estimate, build_room_requirements(room, use, occupants)),
        headers={
            "Content-Disposition": f"inline; filename*=UTF-8''{file_name}",
            "Content-Security-Policy": CONTENT_SECURITY_POLICY,
        },
    )
