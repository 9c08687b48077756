import math

import pytest

from bacs.physics.bands import STANDARDS, running_mean
from bacs.physics.moist_air import Air, mix
from bacs.physics.operative import operative_iso, radiant_from_globe, radiant_from_surfaces


def test_in_still_air_operative_temperature_is_half_way_to_the_radiant():
    assert operative_iso(24, 20, speed=0) == pytest.approx(22)
    assert operative_iso(24, 20, speed=0.9) == pytest.approx(23)


def test_a_room_at_one_temperature_has_that_radiant_temperature():
    assert radiant_from_globe(21, 21) == pytest.approx(21)
    assert radiant_from_surfaces([21, 21], [0.3, 0.7]) == pytest.approx(21)


def test_a_globe_that_no_surroundings_could_explain_gives_no_number():
    assert math.isnan(radiant_from_globe(-50, 150))


@pytest.mark.parametrize(
    ("name", "outdoors", "band"),
    [
        ("en16798-II", 3, (20, 24)),
        ("en16798-II", 12.5, (21.5, 25)),
        ("en16798-II", 22, (23, 26)),
        ("en16798-II", None, (20, 26)),
        ("en16798-II-adaptive", 3, (20, 24)),
        ("en16798-II-adaptive", 15, (20, 26.75)),  # the formula's 19.75 is below the heating range
        ("en16798-II-adaptive", 25, (23.05, 30.05)),
        ("en16798-II-adaptive", 36, (24.7, 31.7)),
        ("ashrae55-90-adaptive", 25, (23.05, 28.05)),
    ],
)
def test_bands_follow_the_season(name, outdoors, band):
    assert STANDARDS[name].band(outdoors) == pytest.approx(band)


def test_the_running_mean_leaves_out_unknown_days_and_the_eighth():
    assert running_mean([10, math.nan, 20, *[math.nan] * 4, 99]) == pytest.approx((10 + 0.64 * 20) / 1.64)
    assert running_mean([math.nan]) is None


def test_mixing_conserves_water_not_relative_humidity():
    mixed = mix(Air.from_relative_humidity(-10, 80), Air.from_relative_humidity(21, 50), 0.3)
    assert mixed.relative_humidity == pytest.approx(67.7, abs=0.05)
