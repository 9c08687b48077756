"""The periods of the public archives on which forecasts are scored.

`tuning_periods` may choose the forecaster's settings. `scoring_periods` come from other buildings, and only score.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from benchmarks import buildings

TEST_LENGTH = pd.Timedelta(days=37)
START_SPACING_HOURS = 25  # so that the starts move round the clock
HOURS_AHEAD = 24
_SPIKE_FACTOR = 3  # times a meter's 99th percentile; above it, a reading is the catch-up after an outage


@dataclass(frozen=True, eq=False)
class Period:
    """A model is trained once, on the rows from `history_start` to `test_start`, and forecasts the 37 days after."""

    title: str
    rows: pd.DataFrame
    history_start: str
    test_start: str
    targets: dict[str, str]  # each column's title
    weather: dict[str, str] = field(default_factory=dict)  # the column of each quantity
    plant: tuple[str, ...] = ()
    cases: tuple[str, ...] = ("inputs",)  # whether the inputs' future is known, or "nothing" is
    timezone: str = "UTC"

    @property
    def inputs(self) -> list[str]:
        return [*self.weather.values(), *self.plant]

    @property
    def test_time(self) -> pd.Timestamp:
        return pd.Timestamp(self.test_start, tz="UTC")

    @property
    def slots(self) -> pd.DataFrame:
        first = pd.Timestamp(self.history_start, tz="UTC")
        return self.rows.loc[first : self.test_time + TEST_LENGTH, [*self.targets, *self.inputs]]

    @property
    def hourly(self) -> pd.DataFrame:
        return self.slots.resample("h").mean()

    @property
    def starts(self) -> list[int]:
        """Rows of `hourly` that follow a complete hour, and begin a day with all its inputs and half its targets."""
        hourly = self.hourly
        first = hourly.index.searchsorted(self.test_time)
        starts = []
        for row in range(first, len(hourly) - HOURS_AHEAD + 1, START_SPACING_HOURS):
            day = hourly[row : row + HOURS_AHEAD].notna()
            if hourly.iloc[row - 1].notna().all() and day[self.inputs].all(axis=None) and day.mean().min() >= 0.5:
                starts.append(row)
        return starts


def tuning_periods() -> Iterator[Period]:
    both = ("inputs", "nothing")
    weather = {"temperature": "c22", "humidity": "c23", "radiation": "c18"}
    targets = {"c4": "bedroom T", "c9": "bedroom RH"}
    yield Period("SML2010, spring", buildings.sml2010(), "2012-03-13", "2012-04-03", targets, weather, cases=both)

    turin, rome = buildings.turin(), "Europe/Rome"
    weather = {"temperature": "T_Outdoor", "humidity": "RH_Outdoor"}
    climate = {"T_Return": "return T", "RH_Return": "return RH"}
    plant = ("T_Supply", "Power")
    yield Period("Turin, autumn", turin, "2019-10-15", "2019-11-05", climate, weather, plant, timezone=rome)
    targets = climate | {"Power": "fan power"}
    yield Period("Turin, after 183 days off", turin, "2020-01-01", "2020-10-15", targets, weather, timezone=rome)
    yield Period("Turin, spring", turin, "2020-12-23", "2021-03-01", climate, timezone=rome)

    amsterdam = buildings.amsterdam().assign(T=lambda rows: rows["T"] / 10)
    weather = {"temperature": "T", "radiation": "Q"}
    targets = {"gas": "gas", "kwh": "electricity"}
    yield Period("Amsterdam, spring", amsterdam, "2013-03-18", "2013-04-08", targets, weather)
    yield Period("Amsterdam, autumn", amsterdam, "2013-01-01", "2013-10-01", targets, weather, cases=both)

    yield Period("HOBO logger, summer", _hobo_logger(), "2016-06-22", "2016-07-06", {"t": "T", "rh": "RH"})
    office = buildings.dutch_office()
    targets = {"bms_t": "T", "bms_rh": "RH"}
    yield Period("Dutch office, autumn", office, "2022-10-09", "2022-10-21", targets, timezone="Europe/Amsterdam")
    yield from _harder_tuning_periods()


def _harder_tuning_periods() -> Iterator[Period]:
    """From the same archives: few inputs or none, holidays that the site file does not name, and changes of regime."""
    amsterdam, meters = buildings.amsterdam(), {"gas": "gas", "kwh": "electricity"}
    yield Period("Amsterdam, May holidays", amsterdam, "2013-01-05", "2013-04-20", meters)
    yield Period("Amsterdam, summer holidays", amsterdam, "2013-06-10", "2013-07-01", meters)
    yield Period("Amsterdam, start of term", amsterdam, "2013-07-10", "2013-08-24", meters)
    yield Period("Amsterdam, Christmas", amsterdam, "2013-11-03", "2013-11-24", meters)

    turin, rome = buildings.turin(), "Europe/Rome"
    targets = {"T_Return": "return T", "T_Supply": "supply T", "RH_Supply": "supply RH", "Power": "fan power"}
    yield Period("Turin, Christmas", turin, "2019-11-20", "2019-12-11", targets, timezone=rome)
    weather = {"temperature": "T_Outdoor"}
    targets = {"T_Return": "return T", "T_Saturation": "saturation T"}
    yield Period("Turin, lockdown", turin, "2020-01-20", "2020-03-11", targets, weather, timezone=rome)
    targets = {"T_Return": "return T", "T_Supply": "supply T"}
    yield Period("Turin, winter", turin, "2021-01-04", "2021-01-25", targets, weather, timezone=rome)

    targets = {"c3": "dining room T", "c6": "dining room CO2", "c10": "dining room light"}
    yield Period("SML2010, no inputs", buildings.sml2010(), "2012-03-13", "2012-03-27", targets)
    office, targets = buildings.dutch_office(), {"bms_co2": "CO2"}
    yield Period("Dutch office, occupancy", office, "2022-10-09", "2022-10-21", targets, timezone="Europe/Amsterdam")


def scoring_periods() -> Iterator[Period]:
    showcase, targets = buildings.showcase(), {"temp": "T", "RH": "RH"}
    yield Period("Showcase, autumn", showcase, "2021-08-22", "2021-10-06", targets)

    weather = {"temperature": "OAT037"}
    targets = {"AH1_RAT": "return T 1", "AH4_RAT": "return T 4", "CHW_GPM": "chilled water"}
    both = ("inputs", "nothing")
    yield Period("Sports centre, autumn", _sports_centre(), "2017-08-18", "2017-09-08", targets, weather, cases=both)

    meters = _college_meters()
    targets = {"library": "library electricity", "campus_centre": "campus centre electricity"}
    yield Period("College, spring", meters, "2017-01-05", "2017-04-15", targets)
    targets = {"laboratory": "laboratory electricity", "steam": "laboratory steam"}
    yield Period("College, autumn", meters, "2016-10-17", "2016-11-07", targets)
    targets = {"dining": "dining hall electricity", "recreation": "sports centre electricity"}
    yield Period("College, winter", meters, "2017-01-05", "2017-02-16", targets)

    weather = {"temperature": "dry_bulb_temp", "radiation": "global_horizontal_solar_radiation"}
    targets = {"air_temperature": "T", "chilled_water_energy": "cooling"}
    robod, singapore = buildings.robod(), "Asia/Singapore"
    yield Period("ROBOD, after 68 days off", robod, "2021-09-06", "2021-12-09", targets, weather, timezone=singapore)


def _hobo_logger() -> pd.DataFrame:
    path = buildings.data("exports/HOBO_RH_logger.csv")
    rows = pd.read_csv(path, skiprows=2, usecols=[1, 2, 3], names=["time", "t", "rh"])
    rows.index = pd.to_datetime(rows.pop("time"), format="%m/%d/%y %I:%M:%S %p", utc=True)
    return rows.resample("h").mean()


def _sports_centre() -> pd.DataFrame:
    """Its stamps are clock time, and are labelled UTC. Temperatures are converted to °C."""
    path = buildings.data("exports/RECCNTR.AUDIT.TRENDRPT_171016.csv")
    key = pd.read_csv(path, skiprows=1, nrows=59, usecols=[0, 1], names=["column", "point"])
    names = key["point"].str.removeprefix("RECCNTR.").str.replace(".", "_")
    rows = pd.read_csv(path, skiprows=64, na_values=["No Data", "Data Loss"]).dropna(subset="Time")
    rows.index = pd.to_datetime(rows.pop("<>Date") + " " + rows.pop("Time"), format="%m/%d/%Y %H:%M:%S", utc=True)
    rows.columns = names.to_list()
    temperatures = ["AH1_RAT", "AH4_RAT", "OAT037"]
    rows[temperatures] = (rows[temperatures] - 32) / 1.8
    return rows


def _college_meters() -> pd.DataFrame:
    """Hourly means. Its stamps are clock time, and are labelled UTC."""
    names = {1: "library", 6: "steam", 8: "dining", 11: "laboratory", 14: "recreation", 18: "campus_centre"}
    path = buildings.data("exports/Lucid_Data_10-16-17_to_10-16-17.csv")
    rows = pd.read_csv(path, skiprows=5, header=None, index_col=0)[list(names)].rename(columns=names)
    rows.index = pd.to_datetime(rows.index, format="%m/%d/%y %H:%M", utc=True)
    return rows.mask(rows > _SPIKE_FACTOR * rows.quantile(0.99)).resample("h").mean()
