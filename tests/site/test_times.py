from zoneinfo import ZoneInfo

import pytest

from bacs.errors import BacsError
from bacs.site.times import format_time, parse_time

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    "text", ["2026-07-01T12:00", "2026-07-01T10:00Z", "2026-07-01T15:30+05:30", "2026-07-01T12:00 02:00"]
)
def test_a_time_is_in_the_sites_zone_unless_it_has_an_offset(text):
    assert format_time(parse_time(text, BERLIN)) == "2026-07-01T10:00:00Z"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2026-03-29T02:30", "clock change"),
        ("2026-10-25T02:30", "clock change"),
        ("noon", "ISO"),
        ("0001-01-01", "years"),
    ],
)
def test_an_unclear_time_is_refused(text, message):
    with pytest.raises(BacsError, match=message):
        parse_time(text, BERLIN)
