import pytest

from roomprint.cli.output import format_interval
from roomprint.estimation.results import Quantity


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [((1.2, 1.1, 1.3), "1.2 (1.1-1.3)"), ((-7.9, -11.6, -4.2), "-7.9 (-11.6 to -4.2)"), ((2, 2, 2), "2.0")],
)
def test_format_interval_separates_bounds(numbers, expected):
    assert format_interval(Quantity(*numbers), 1) == expected
