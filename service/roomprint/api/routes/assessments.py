"""The assessment of a stored room."""

from roomprint.api.dependencies import AppContextDep, RoomKeyDep
from roomprint.api.routing import create_router
from roomprint.api.schemas.assessments import Assessment, OccupantsQuery, UseQuery
from roomprint.assessment.compliance import assess_estimate
from roomprint.services.assessment import build_room_requirements
from roomprint.services.rooms import get_room_estimate

router = create_router("assessments")


@router.get("/rooms/{room_id}/assessment", operation_id="get_assessment")
def get_assessment(
    context: AppContextDep, key: RoomKeyDep, use: UseQuery = None, occupants: OccupantsQuery = None
) -> Assessment:
    """The room against the target for its use, the treatment if its RT60 is too long, and the next step."""
    room, estimate = get_room_estimate(context.repository, context.model, key)
    return Assessment.model_validate(assess_estimate(estimate, build_room_requirements(room, use, occupants)))
