"""What zones draw on together: the site's electricity, and the output of each shared plant.

Zones are solved in small groups, and perhaps by several processes. Each group is given a fixed share of the room that
the unplanned load leaves, in proportion to what its zones used in the last week. The shares come from the store and
sum to 1, so the groups keep to a limit together without any exchange of messages.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from bacs.ml.arrays import Array
from bacs.planning import demand, loads
from bacs.planning.horizon import Horizon
from bacs.planning.joint import Ceiling, CeilingKind
from bacs.planning.loads import WEEK
from bacs.planning.night_running import night_share
from bacs.planning.overshoot import LEAST_NIGHT_DUTY, NIGHT_OVERSHOOT_SHARE, PLANNED_LOAD_FACTOR, overshoot
from bacs.planning.rates import EnergyRates
from bacs.planning.shared import SharedInputs
from bacs.site.plant import SIDES
from bacs.site.schema import Site
from bacs.site.zones import Zone

_LEAST_NEED = 0.1  # of the mean zone's, so that a zone that has been idle all week still gets a share


class SiteLimit(NamedTuple):
    """A ceiling for all the planned zones together."""

    kind: CeilingKind
    level: float  # kW, with the unplanned load
    room: Array  # kW that are left for the planned zones in each slot
    price: float = 0.0  # of a kW above the level
    peak_so_far: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool:
    plant: str | None  # None for the site's electricity
    shares: Mapping[str, float]  # of the planned zones
    horizon: Horizon
    limits: list[SiteLimit]
    notes: list[str]

    def share_of(self, names: Collection[str]) -> float:
        return sum(self.shares.get(name, 0) for name in names)

    def ceiling(self, limit: SiteLimit, site: Site, rates: Mapping[str, EnergyRates]) -> Ceiling:
        """A group's part of one of the limits."""
        use = {name: self._use(site.zones[name], rates[name]) for name in rates if name in self.shares}
        step_hours = site.interval / timedelta(hours=1)  # a weight is for an hour, and is charged for each step
        return Ceiling(
            kind=limit.kind,
            use=use,
            room=self.share_of(use) * limit.room,
            price=limit.price / step_hours,
            discount=self.horizon.discount,
        )

    def _use(self, zone: Zone, rates: EnergyRates) -> Array:
        assert zone.plant
        if self.plant is None:
            return PLANNED_LOAD_FACTOR * rates.electricity
        is_served = [zone.plant.shared_plant(side) == self.plant for side in SIDES]
        return np.broadcast_to(np.where(is_served, rates.share, 0.0), rates.bought.shape)


def uses_site_power(site: Site, zone: Zone) -> bool:
    """Whether the zone's plant counts towards a peak that matters."""
    plant = zone.plant
    if not plant or not site.tariff.limits_the_peak:
        return False
    return plant.fan_power > 0 or any(site.supply(plant, side).is_electric for side in plant.sides)


def limited_plants(site: Site, zone: Zone) -> list[str]:
    """The shared plants with a capacity that serve the zone."""
    names = [zone.plant.shared_plant(side) for side in SIDES] if zone.plant else []
    return sorted({name for name in names if name and site.plants[name].capacity})


def pools_of(shared: SharedInputs, planned: Collection[str], horizon: Horizon) -> list[Pool]:
    """`planned` are the zones that follow a plan, in this process or another. All other load is taken as given."""
    site = shared.site
    zones = [site.zones[name] for name in planned]
    plants = sorted({plant for zone in zones for plant in limited_plants(site, zone)})
    pools = [_plant_pool(shared, plant, planned, horizon) for plant in plants]
    if any(uses_site_power(site, zone) for zone in zones):
        pools.append(_electricity_pool(shared, planned, horizon))
    return pools


def _plant_pool(shared: SharedInputs, name: str, planned: Collection[str], horizon: Horizon) -> Pool:
    site = shared.site
    outputs = {}
    for zone_name, zone in site.zones.items():
        sides = [side for side in SIDES if zone.plant and zone.plant.shared_plant(side) == name]
        if sides:
            outputs[zone_name] = np.sum(
                [loads.filled(loads.output(shared, zone, side, WEEK)) for side in sides], axis=0
            )
    unplanned = _total([load for zone_name, load in outputs.items() if zone_name not in planned], site, WEEK)
    capacity = site.plants[name].capacity
    assert capacity
    expected = loads.expected(shared, unplanned, horizon, _outdoor_point(site, planned))
    limit = SiteLimit(CeilingKind.CAPACITY, capacity, capacity - expected.usual)
    shares = _shares({zone_name: load.mean() for zone_name, load in outputs.items() if zone_name in planned})
    return Pool(plant=name, shares=shares, horizon=horizon, limits=[limit], notes=[])


def _electricity_pool(shared: SharedInputs, planned: Collection[str], horizon: Horizon) -> Pool:
    site, tariff = shared.site, shared.site.tariff
    month = demand.month_so_far(site, shared.slot) if tariff.has_demand_charge else timedelta()
    month_slots = month // site.interval
    site_load, by_zone, notes = _measured_electricity(shared, planned, max(WEEK, month))
    last_week = site_load.tail(len(by_zone))
    planned_load = by_zone.to_numpy().sum(axis=1)
    unplanned = last_week.to_numpy() - planned_load
    expected = loads.expected(shared, unplanned, horizon, _outdoor_point(site, planned))
    was_night, is_night = np.split(_nights(shared, list(by_zone.columns), horizon), [len(last_week)])
    by_day, by_night = _overshoots(shared, last_week, was_night, expected.past_high, by_zone)
    taken = expected.high + np.where(is_night, by_night, by_day)

    limits = []
    if tariff.peak_limit:
        limits.append(SiteLimit(CeilingKind.PEAK_LIMIT, tariff.peak_limit, tariff.peak_limit - taken))
    if tariff.has_demand_charge:
        levels = demand.least_daily_peaks(site, pd.DatetimeIndex(last_week.index), unplanned, planned_load)
        for billed in demand.billing_months(horizon, site_load.tail(month_slots), levels):
            least_room = np.where(is_night, LEAST_NIGHT_DUTY * (billed.free_peak - expected.usual), -np.inf)
            room = np.where(billed.counts, np.maximum(billed.free_peak - taken, least_room), np.inf)
            limit = SiteLimit(CeilingKind.DEMAND_CHARGE, billed.free_peak, room, billed.price, billed.peak_so_far)
            limits.append(limit)

    return Pool(
        plant=None,
        shares=_shares(dict(zip(by_zone.columns, by_zone.to_numpy().mean(axis=0), strict=True))),
        horizon=horizon,
        limits=limits,
        notes=notes,
    )


def _nights(shared: SharedInputs, names: Collection[str], horizon: Horizon) -> np.ndarray:
    """For each whole slot of the last week, and then of the horizon: whether all the zones' fans are usually off."""
    zones = [shared.site.zones[name] for name in names]
    if not all(zone.setback for zone in zones):
        return np.zeros(WEEK // shared.site.interval + len(horizon.slots), bool)
    were_closed = ~np.any([shared.was_open(zone, WEEK)[:-1] for zone in zones], axis=0)
    are_closed = np.all([shared.opening(zone, horizon).is_closed[:-1] for zone in zones], axis=0)
    return night_share(np.append(were_closed, are_closed), horizon.step_hours) > 0


def _overshoots(
    shared: SharedInputs, site_load: "pd.Series[float]", was_night: np.ndarray, unplanned: Array, by_zone: pd.DataFrame
) -> tuple[float, float]:
    """In kW: that of the days, and that of the nights."""
    zones = [shared.site.zones[name] for name in by_zone.columns]
    if not all(zone.mode == "control" for zone in zones):
        return 0.0, 0.0
    by_day = overshoot(shared.store, site_load.mask(was_night), unplanned, by_zone)
    by_night = overshoot(shared.store, site_load.where(was_night), unplanned, by_zone)
    if by_night is None and not all(zone.plant and zone.plant.declares_its_fans for zone in zones):
        by_night = NIGHT_OVERSHOOT_SHARE * by_zone.to_numpy().sum(axis=1).max()
    return by_day or 0.0, by_night or 0.0


def _outdoor_point(site: Site, planned: Collection[str]) -> str:
    """The first zone's stands for the site's."""
    point = site.zones[min(planned)].outdoor_temperature
    assert point  # the site file requires it of a zone with plant
    return point


def _measured_electricity(
    shared: SharedInputs, planned: Collection[str], span: timedelta
) -> tuple["pd.Series[float]", pd.DataFrame, list[str]]:
    """In kW: the site's load over the span, and each planned zone's over the last week. Then any notes."""
    site, meter = shared.site, shared.site.tariff.meter
    users = [name for name, zone in site.zones.items() if uses_site_power(site, zone)]
    week = WEEK // site.interval
    notes = []
    site_load = loads.metered(shared, meter, span) if meter else None
    if site_load is not None and np.isnan(site_load[-week:]).all():
        notes.append(f"{meter} has had no trusted value for a week, so only the zones' plant counts as load.")
        site_load = None
    if site_load is None:
        site_load = _total([_electricity_of(shared, name, span) for name in users], site, span)
    by_zone = {name: _electricity_of(shared, name, WEEK) for name in users if name in planned}
    slots = shared.recent_slots(span)[:-1]
    return pd.Series(site_load, slots), pd.DataFrame(by_zone, slots[-week:]), notes


def _electricity_of(shared: SharedInputs, name: str, span: timedelta) -> Array:
    zone = shared.site.zones[name]
    return shared.once(("electricity", name, span), lambda: loads.filled(loads.electricity(shared, zone, span)))


def _total(parts: list[Array], site: Site, span: timedelta) -> Array:
    return sum(parts, np.zeros(span // site.interval))


def _shares(mean_loads: Mapping[str, float]) -> dict[str, float]:
    needs = np.array(list(mean_loads.values()))
    needs = np.maximum(needs, _LEAST_NEED * needs.mean()) if needs.any() else np.ones(len(needs))
    return dict(zip(mean_loads, (needs / needs.sum()).tolist(), strict=True))
