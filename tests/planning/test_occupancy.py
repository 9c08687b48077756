"""When a zone is in use, and what its reasons say about that."""

import numpy as np
import pytest

from bacs.planning import setpoints
from tests.planning.office import NOW, at, history
from tests.support.sites import HOUR, SLOT

FLAT = '[tariff]\nprice = 0.2\n[points.people]\nkind = "state"\n'
OCCUPANCY = 'occupancy = "people"'
ONLY_HOLIDAYS = "[hours]\nholidays = [2030-01-01]\n"
ROOM = '[points.t]\nunit = "degC"\n[zones.z]\nair_temperature = "t"\n'


def open_hours(plan):
    """The first and last hour of today's band."""
    hours = np.flatnonzero(np.array(plan.low[:96]) == 20) / 4
    return (hours[0], hours[-1] + 0.25) if len(hours) else None


def afternoons():
    rows = history()
    return rows.assign(people=((rows.index.hour >= 13) & (rows.index.hour < 16)).astype(float))


def test_a_zones_own_hours_replace_the_sites(office):
    store = office(keys='hours = { daily = "16:00-22:00" }', more=FLAT)
    assert open_hours(setpoints.plan(store, "z", NOW)) == (16, 22)
    assert [setpoints.setpoint(store, "z", NOW - ago * HOUR, NOW).is_open for ago in (12, 4)] == [False, True]


def test_a_zone_is_made_ready_for_the_times_at_which_it_is_usually_occupied(office):
    plan = setpoints.plan(office(keys=OCCUPANCY, more=FLAT, rows=afternoons()), "z", NOW)
    assert open_hours(plan) == (13, 16)
    assert at(plan, "operative", 12.75) >= 20


def test_until_an_occupancy_point_has_a_history_the_sites_hours_stand_in(office):
    assert open_hours(setpoints.plan(office(keys=OCCUPANCY, more=FLAT), "z", NOW)) == (8, 18)


@pytest.mark.parametrize(("share", "low"), [(1.0, 20), (0.1, 16)])
def test_people_who_come_unexpectedly_get_the_band_at_once_unless_they_only_pass_through(office, share, low):
    rows = afternoons()
    rows.loc[NOW - SLOT, "people"] = share
    reply = setpoints.setpoint(office(keys=OCCUPANCY, more=FLAT, rows=rows), "z", NOW, NOW)
    assert (reply.band.low, reply.is_open) == (low, low == 20)
    assert reply.heating.operative >= low


def test_a_zone_with_no_hours_is_not_said_to_be_open_or_closed(make_store):
    store = make_store(ROOM)
    assert setpoints.setpoint(store, "z", NOW, NOW).is_open is None


def test_with_no_opening_times_a_zone_whose_occupancy_is_not_known_counts_as_in_use(make_store):
    store = make_store(f"{ONLY_HOLIDAYS}{FLAT}{ROOM}{OCCUPANCY}\n")
    assert setpoints.setpoint(store, "z", NOW, NOW).is_open is True


def test_where_the_site_opens_on_holidays_so_do_its_zones_unless_they_say_otherwise(make_store):
    museum = f'[holidays]\nadd = [{NOW.date()}]\n[hours]\ndaily = "10:00-17:00"\nsite_holidays = false\n'
    gallery = ROOM + 'hours = { daily = "09:00-13:00" }\n'
    offices = '[zones.offices]\nair_temperature = "t"\nhours = { daily = "09:00-13:00", site_holidays = true }\n'
    recorded = setpoints.record_zones(make_store(museum + gallery + offices), ["z", "offices"], NOW + 12 * HOUR)
    assert {name: setpoint.is_open for name, setpoint in recorded.items()} == {"z": True, "offices": False}


@pytest.mark.parametrize("opening", ["08:00", "08:10"])
def test_preheating_names_the_true_opening_time(office, opening):
    store = office("peak_power = 6.5", keys=f'hours = {{ daily = "{opening}-18:00" }}', more=FLAT)
    assert setpoints.plan(store, "z", NOW).reason == f"Preheating for opening at {opening}."


def test_the_ordinary_price_after_a_cheap_night_is_not_called_a_peak(office):
    tariff = '[tariff]\nprice = 0.3\nperiods = [{ daily = "23:00-07:00", price = 0.1 }]\n'
    assert setpoints.plan(office(more=tariff), "z", NOW).reason == "Preheating before the 07:00 rise in price."
