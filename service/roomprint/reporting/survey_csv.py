"""The survey as CSV."""

import csv
import io
import re
from collections.abc import Iterable

from roomprint.assessment.survey import SurveyRow

ENCODING = "utf-8-sig"  # without a byte order mark, Excel reads the names in a legacy code page
TEXT_COLUMNS = ("id", "name", "use", "standard", "verdict", "treatment")
NUMBER_COLUMNS = ("observations", "limit_ratio")
QUANTITY_COLUMNS = ("rt60_mid_s", "sti", "treatment_area_m2", "treatment_floor_fraction")

# A spreadsheet evaluates a cell that starts with one of = + - @, quoted or not, unless an apostrophe
# precedes it. Locales that split cells at semicolons start a cell there too.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\r\n\t]))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def format_survey_csv(rows: Iterable[SurveyRow]) -> bytes:
    """Format a header and one record per room. Each quantity has a `_low` and a `_high` column too.

    Args:
        rows: The survey's rows.

    Returns:
        The file, in `ENCODING`.
    """
    file = io.StringIO(newline="")
    writer = csv.writer(file)
    interval_columns = [name + suffix for name in QUANTITY_COLUMNS for suffix in ("", "_low", "_high")]
    writer.writerow([*TEXT_COLUMNS, *NUMBER_COLUMNS, "is_size_known", *interval_columns, "notice_codes"])
    for row in rows:
        cells: list[object] = [_FORMULA_START.sub("'", getattr(row, name) or "") for name in TEXT_COLUMNS]
        cells += [getattr(row, name) for name in NUMBER_COLUMNS] + [str(row.is_size_known).lower()]
        for name in QUANTITY_COLUMNS:
            quantity = getattr(row, name)
            cells += (quantity.value, quantity.low, quantity.high) if quantity else (None,) * 3
        writer.writerow([*cells, " ".join(row.notice_codes)])
    return file.getvalue().encode(ENCODING, errors="replace")  # a directory name need not be valid Unicode
