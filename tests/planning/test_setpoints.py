from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bacs.ml.parallel import Workers
from bacs.models.training import TrainOptions, train
from bacs.physics.bands import Band
from bacs.planning import setpoints
from bacs.planning.ramps import SetpointPair, SetpointPolicy
from tests.support.sites import DAY, HOUR, ROOM, SLOT, T0, load, room_history, slots

NOW = T0 + 8 * DAY + 12 * HOUR


@pytest.fixture
def zone(make_store):
    """Makes a store whose points have held steady up to NOW."""

    def make(keys="", unit="degC", **steady):
        points = "".join(f'[points.{name}]\nunit = "{unit}"\n' for name in {"air": 0, "out": 0, **steady})
        store = make_store(f'{points}[zones.z]\nair_temperature = "air"\noutdoor_temperature = "out"\n{keys}')
        load(store, pd.DataFrame(steady, slots((NOW - T0) // SLOT), dtype=float))
        return store

    return make


def setpoint(store, name, slot):
    return setpoints.setpoint(store, name, slot, slot + SLOT)


def levels(reply):
    return reply.heating.operative, reply.cooling.operative, reply.heating.air, reply.cooling.air


def test_with_only_an_air_sensor_operative_temperature_is_said_to_be_assumed(zone):
    reply = setpoint(zone(air=19, out=2), "z", NOW)
    assert (reply.band.low, reply.band.high, reply.operative, levels(reply)) == (20, 24, 20.5, (20.5, 23.5, 20.5, 23.5))
    assert (reply.assumed, reply.temperature.source, reply.running_mean) == (True, "assumed", 2)
    assert "assumed" in reply.reason
    assert "below its band" in reply.reason


@pytest.mark.parametrize(
    ("keys", "steady", "source", "operative"),
    [
        ('operative_temperature = "x"', {"x": 21}, "sensor", 21),
        ('globe_temperature = "x"', {"x": 24}, "globe", (22 + 25.19) / 2),
        ("surfaces = {x = 0.25, y = 0.75}", {"x": 12, "y": 20}, "surfaces", (22 + 18.06) / 2),
    ],
)
def test_air_setpoints_allow_for_the_surfaces(zone, keys, steady, source, operative):
    reply = setpoint(zone(keys, air=22, out=2, **steady), "z", NOW)
    assert (reply.assumed, reply.temperature.source) == (False, source)
    assert reply.temperature.operative == pytest.approx(operative, abs=0.01)
    assert levels(reply) == pytest.approx((20.5, 23.5, 42.5 - operative, 45.5 - operative), abs=0.01)


@pytest.mark.parametrize(("radiant", "side"), [(1.0, "cooling"), (-1.0, "heating")])
def test_a_zone_with_plant_and_no_plan_answers_a_sudden_change_of_its_surfaces(zone, radiant, side):
    store = zone(
        'operative_temperature = "x"\nplant = { heating = "heat" }\n[points.heat]\nunit = "kW"', air=22, out=2, x=22
    )
    load(store, pd.DataFrame({"air": 22.0, "out": 2.0, "x": 22 + radiant}, slots(1, NOW)))
    reply = setpoint(store, "z", NOW + SLOT)
    level = getattr(reply, side)
    assert (reply.basis, abs(reply.offset) < 0.3) == ("band", True)
    assert level.air + radiant == pytest.approx(level.operative, abs=0.21)


def test_a_wild_operative_sensor_moves_the_air_setpoints_only_so_far(zone):
    assert levels(setpoint(zone('operative_temperature = "x"', air=22, out=2, x=85), "z", NOW))[2:] == (17.5, 20.5)


def test_an_estimator_gives_operative_temperature_once_it_is_trained(make_store):
    store = make_store(
        ROOM.replace('air_temperature = "room_t"', 'air_temperature = "air"\nestimator = "room"')
        + '[points.air]\nunit = "degC"'
    )
    history = room_history(8.5)
    load(store, history.assign(air=history["room_t"] + 1))
    assert setpoint(store, "room", NOW).assumed
    train(store, TrainOptions("room"), NOW, Workers())
    reply = setpoint(store, "room", NOW)
    assert (reply.temperature.source, reply.offset) == ("estimator", pytest.approx(-1, abs=0.05))


def test_a_fahrenheit_zone_speaks_fahrenheit(zone):
    reply = setpoint(zone('operative_temperature = "x"', "degF", air=72, x=70, out=77), "z", NOW)
    assert (reply.unit, reply.band.low, reply.band.high, reply.offset) == ("degF", 73.4, 78.8, -2)
    assert levels(reply) == (74.3, 77.9, 76.3, 79.9)


@pytest.mark.parametrize(
    ("keys", "band", "pair"),
    [
        ("band = {low = 18, high = 19.5}", (18, 19.5), (18.25, 19.25)),
        ("band = {heating = [17, 22], cooling = [21, 28]}\nmargin = 1", (21, 28), (22, 27)),
        ('band = {base = "en16798-II-adaptive", above = 1}', (21.4, 26.4), (21.9, 25.9)),
    ],
)
def test_limits_can_be_set_by_the_user(zone, keys, band, pair):
    reply = setpoint(zone(keys, air=22, out=20), "z", NOW)
    assert ((reply.band.low, reply.band.high), levels(reply)[:2]) == (band, pair)


def test_with_no_data_the_band_is_the_widest_and_no_temperature_is_made_up(zone):
    reply = setpoint(zone(air=22, out=20), "z", NOW + 30 * DAY)
    assert (reply.band.low, reply.band.high, reply.temperature.air, reply.temperature.operative) == (20, 26, None, None)


def test_through_a_sudden_thaw_setpoints_ramp_and_never_leave_the_band(zone):
    store = zone("ramp = 0.4")
    outdoors = np.repeat([9.0, 26.0], [7 * 96, 3 * 96])
    load(store, pd.DataFrame({"air": 22.0, "out": outdoors}, slots(960)))
    times = slots(120, T0 + 7.5 * DAY).to_pydatetime()
    for time in times:
        setpoints.record(store, "z", time)
    replies = [setpoint(store, "z", time) for time in times]
    assert replies[-1].band.low - replies[0].band.low > 1.5
    assert all(r.band.low <= r.heating.operative <= r.operative <= r.cooling.operative <= r.band.high for r in replies)
    moves = np.abs([np.subtract(levels(b), levels(a)) for a, b in pairwise(replies)])
    assert moves.max() == pytest.approx(0.1, abs=0.002)


@given(st.lists(st.tuples(st.floats(15, 25), st.floats(1, 8)), min_size=2, max_size=20))
def test_however_the_band_jumps_it_and_the_deadband_hold(shapes):
    policy, bands = SetpointPolicy(margin=0.5, deadband=1, ramp=1), [Band(low, low + width) for low, width in shapes]
    pair = SetpointPair(*policy.band_setpoints(*bands[0]))
    for band, coming in pairwise(bands):
        pair = policy.step(pair, SetpointPair(*policy.band_setpoints(*coming)), 0.25, band)
        assert band.low - 1e-9 <= pair.heating <= pair.cooling - 1 + 1e-9 <= band.high - 1 + 2e-9
