"""Tariffs, holidays, shared plant and zones' hours, as the site file declares them."""

from datetime import date

import pandas as pd
import pytest

from bacs.errors import BacsError
from bacs.site.calendar import CALENDAR
from bacs.site.file import parse_site
from tests.support.sites import HEAD

TARIFF = "[tariff]\nprice = 1\n"
CHARGE = TARIFF + "demand_charge = 10\n"
ZONE = """[points.t]
unit = "degC"
[points.valve]
unit = "%"
[zones.z]
air_temperature = "t"
outdoor_temperature = "t"
"""
PLANT = ZONE + '[zones.z.plant]\nheating = "valve"\n'
OFFICE = '[hours]\nweekdays = "08:00-18:00"\n'
BAVARIA = '[holidays]\ncountry = "DE"\nsubdivision = "BY"\n'
PEAK = TARIFF + 'periods = [{ weekdays = "11:00-19:00", price = 3 }]\n'


def noons(*days):
    return pd.DatetimeIndex([f"{day} 12:00" for day in days], tz="UTC")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[holidays]\ncountry = "Narnia"', ":5: holidays.country: .*ISO code"),
        ('[holidays]\ncountry = "DE"\nsubdivision = "by"', "holidays.subdivision: .*Did you mean 'BY'"),
        ('[holidays]\nsubdivision = "BY"', "needs its `country`"),
        (TARIFF + "seasons = [{ months = [6, 7] }, { months = [7] }]", "Month 7 is listed twice"),
        (TARIFF + "seasons = [{ months = [13] }]", "less than or equal to 12"),
        (TARIFF + "seasons = [{ months = [1], prize = 2 }]", "Did you mean 'price'"),
        ("[tariff]\ndemand_charge = 10", "`price` is needed too"),
        (TARIFF + "billing_day = 5", "Give `demand_charge` too"),
        (TARIFF + 'meter = "t"\n' + ZONE, "Give `demand_charge` or `peak_limit` too"),
        (CHARGE + 'meter = "t"\n' + ZONE, "tariff.meter: .*converts to kW"),
        (CHARGE + 'demand_window = "20min"', "whole number of slots"),
        (CHARGE + "demand_hours = {}", "hours that count"),
        (CHARGE + PLANT, "give the kW that it stands for"),
        (PLANT + 'heating_from = "boyler"\n[plants.boiler]', "Did you mean 'boiler'"),
        (PLANT + 'heating_from = "boiler"\n[plants.boiler]\ncapacity = 9', "give the kW that it stands for"),
        (PLANT + 'heating_from = "b"\nheating_cop = 3\n[plants.b]', r"heating_cop: .*`cop` in \[plants.b\]"),
        (PLANT + 'cooling_from = "b"\n[plants.b]', "shows this zone's `cooling` too"),
        ("[plants.b]\nprice = 0.1", r"Give that too, in \[tariff\]"),
        ('[plants.b]\ncop = "3,5"', "no point called '3,5'"),
        (PLANT + "heating_cop = 0", "^[^\n]*A COP is a number above 0[^\n]*$"),
        (PLANT + "heating_cop = [[2.1, -10], [3.6, 7]]", "pairs of outdoor temperature and COP"),
        (PLANT + "heating_cop = [[7, 2], [7, 3]]", "one COP"),
        (ZONE + 'hours = { wekdays = "08:00-12:00" }', "Did you mean 'weekdays'"),
        (ZONE + "hours = { holidays = [2027-01-01] }", "give them in full"),
        (ZONE + 'occupancy = "t"', "must be 0 when the zone is empty"),
        (BAVARIA + ZONE + "setback = [16, 28]", "A setback needs"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(BacsError, match=message):
        parse_site(HEAD + text, tmp_path)


def test_holidays_are_declared_once_for_hours_prices_and_models(tmp_path):
    """Epiphany is a holiday in Bavaria. All three days are working days otherwise."""
    days = noons("2027-01-05", "2027-01-06", "2027-01-07")
    zone = ZONE + 'hours = { daily = "10:00-14:00" }\n'
    site = parse_site(HEAD + BAVARIA + "add = [2027-01-07]\n" + OFFICE + PEAK + zone, tmp_path)
    assert site.hours.is_open(days).tolist() == [True, False, False]
    assert site.hours_of(site.zones["z"]).is_open(days).tolist() == [True, False, False]
    assert site.tariff.prices(days).tolist() == [3, 1, 1]
    assert CALENDAR["holiday"](days, site.hours).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("text", "is_open", "price"),
    [
        (BAVARIA.replace("BY", "HH") + OFFICE + PEAK, True, 3),
        (BAVARIA + "remove = [2027-01-06]\n" + OFFICE + PEAK, True, 3),
        (BAVARIA + OFFICE + "site_holidays = false\n" + PEAK, True, 1),
        (BAVARIA + OFFICE + PEAK + "site_holidays = false\n", False, 3),
    ],
    ids=["another state", "removed", "open anyway", "priced anyway"],
)
def test_a_holiday_can_be_declined(tmp_path, text, is_open, price):
    site, epiphany = parse_site(HEAD + text, tmp_path), noons("2027-01-06")
    assert (site.hours.is_open(epiphany)[0], site.tariff.prices(epiphany)[0]) == (is_open, price)


def test_a_season_replaces_only_the_keys_that_it_gives(tmp_path):
    seasons = "seasons = [{ months = [7], periods = [], demand_charge = 20 }, { months = [8], price = 2 }]\n"
    tariff = parse_site(HEAD + PEAK + "demand_charge = 10\n" + seasons, tmp_path).tariff
    # A Wednesday in June and in July, and a Wednesday and a Sunday in August.
    assert tariff.prices(noons("2027-06-30", "2027-07-07", "2027-08-04", "2027-08-08")).tolist() == [3, 1, 3, 2]
    assert [tariff.demand_charge_on(date(2027, month, 1)) for month in (6, 7, 8)] == [10, 20, 10]


@pytest.mark.parametrize(
    ("billing_day", "day", "start", "end"),
    [
        (1, "2027-12-31", "2027-12-01", "2028-01-01"),
        (15, "2027-01-14", "2026-12-15", "2027-01-15"),
        (15, "2027-01-15", "2027-01-15", "2027-02-15"),
        (31, "2027-02-27", "2027-01-31", "2027-02-28"),
        (31, "2027-03-01", "2027-02-28", "2027-03-31"),
    ],
)
def test_a_billing_month_runs_from_one_billing_day_to_the_next(tmp_path, billing_day, day, start, end):
    tariff = parse_site(f"{HEAD}{CHARGE}billing_day = {billing_day}", tmp_path).tariff
    assert tariff.billing_month(date.fromisoformat(day)) == (date.fromisoformat(start), date.fromisoformat(end))
