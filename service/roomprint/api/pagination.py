"""Cursor pagination."""

from typing import Annotated, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, Field

MAX_PAGE_SIZE = 1000

Item = TypeVar("Item")
PageSize = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE, description="Maximum number of items.")]


class Page(BaseModel, Generic[Item]):
    """One page of a list."""

    items: list[Item]
    next: Annotated[str | None, Field(description="Send it as `after` for the next page. Null on the last.")]
