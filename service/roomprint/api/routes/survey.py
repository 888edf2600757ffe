"""The survey of all rooms."""

from typing import Annotated

from fastapi import Query, Request, Response

from roomprint.api.dependencies import AppContextDep, OwnerDep
from roomprint.api.negotiation import select_media_type
from roomprint.api.pagination import PageSize
from roomprint.api.responses import describe_binary_content
from roomprint.api.routing import create_router
from roomprint.api.schemas.assessments import Survey, SurveyRow, UseQuery
from roomprint.assessment.survey import CURSOR_PATTERN
from roomprint.reporting.survey_csv import format_survey_csv
from roomprint.services.room_table import get_all_room_estimates
from roomprint.services.survey import survey_stored_rooms

router = create_router("assessments")

JSON_MEDIA_TYPE, CSV_MEDIA_TYPE = "application/json", "text/csv"
MAX_CURSOR_LENGTH = 200


@router.get(
    "/survey",
    operation_id="get_survey",
    response_model=Survey,
    responses={200: {"content": describe_binary_content(CSV_MEDIA_TYPE)}},
)
async def get_survey(
    context: AppContextDep,
    owner: OwnerDep,
    request: Request,
    use: UseQuery = None,
    after: Annotated[str, Query(max_length=MAX_CURSOR_LENGTH, pattern=f"^$|{CURSOR_PATTERN}")] = "",
    limit: PageSize = 100,
) -> Response:
    """Every room with its verdict, RT60, STI and treatment, worst first.

    With `Accept: text/csv`, the response is a spreadsheet of all rooms, and `after` and `limit` do not apply.
    """
    table = await context.executors.database.run(
        lambda: get_all_room_estimates(context.repository, context.model, owner)
    )

    def build_response() -> Response:
        survey, headers = survey_stored_rooms(table, use), {"Vary": "Accept"}
        if select_media_type(request, JSON_MEDIA_TYPE, CSV_MEDIA_TYPE) == CSV_MEDIA_TYPE:
            headers["Content-Disposition"] = 'attachment; filename="survey.csv"'
            return Response(
                format_survey_csv(survey.iterate_rows()), headers=headers, media_type=CSV_MEDIA_TYPE
            )
        rows, cursor = survey.get_page(after, limit)
        page = Survey(items=list(map(SurveyRow.model_validate, rows)), next=cursor, total=len(survey))
        return Response(page.model_dump_json(), headers=headers, media_type=JSON_MEDIA_TYPE)

    return await context.executors.long_estimation.run(build_response)
