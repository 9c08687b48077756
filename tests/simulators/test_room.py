import pytest

from bacs_simulators.room_site import INPUTS, SimulatedRoom
from tests.support.sites import DAY, T0


def history(seed, days):
    return SimulatedRoom(seed, T0).history(T0 + days * DAY)


@pytest.fixture(scope="module")
def weeks():
    return history(1, 21)


def test_a_seed_fixes_the_weather_and_the_noise():
    assert history(1, 1).equals(history(1, 1))
    assert not history(1, 1).equals(history(2, 1))


def test_the_twenty_inputs_vary_and_the_room_stays_liveable(weeks):
    assert len(INPUTS) == 20
    assert (weeks[INPUTS[1:]].std() > 0.2).all()
    assert weeks["operative_t"].between(20, 29).all()


def test_the_sun_goes_round_and_the_mass_damps_it(weeks):
    day = weeks.groupby(weeks.index.hour).mean()
    assert 6 <= day["sun_east"].idxmax() <= 9 < 11 <= day["sun_south"].idxmax() <= 12
    assert day["sun_south"][0] == pytest.approx(0, abs=1)
    swing = day.max() - day.min()
    assert swing["operative_t"] < swing["eahx_air_t"] < swing["outdoor_t"]
    assert (weeks["return_t"] - weeks["tank_t"]).mean() > 0
