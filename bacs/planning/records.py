"""A zone's setpoints, plan and override, as they are stored and served. Temperatures are in the zone's unit."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field

from bacs.site.zones import Source
from bacs.store.documents import DocumentTable
from bacs.store.journals import Journal, SlotRecord

SetpointKind = Literal["heating", "cooling", "humidity"]
SETPOINT_KINDS: tuple[SetpointKind, ...] = get_args(SetpointKind)

_MARGIN_DEVIATIONS = 0.6  # the shortfalls beyond this are small, and partly the sensor's noise
_LEAST_MARGIN_K = 0.05  # a sensor's noise
_LARGEST_MARGIN_K = 1.5  # a larger shortfall is a fault of the plant, which more margin would not cure


class Range(BaseModel, frozen=True):
    low: float
    high: float


class Level(BaseModel, frozen=True):
    operative: float
    air: float = Field(description="The air setpoint that achieves it")


class Temperature(BaseModel, frozen=True):
    air: float | None
    operative: float | None
    source: Source = Field(description="Where `operative` comes from")
    filled: list[str] = Field(description="The estimator's inputs that were filled")
    outside_range: list[str] = Field(description="The estimator's inputs that lie outside its training range")


class Moisture(BaseModel, frozen=True):
    """In % RH."""

    value: float | None
    band: Range
    setpoint: float


class Shortfall(BaseModel, frozen=True):
    """By how much the zone has lately fallen short of the plan near one limit, in K."""

    mean: float = 0.0
    deviation: float = 0.1

    @property
    def margin(self) -> float:
        """How far inside the limit the plan stays, in K."""
        return min(max(self.mean + _MARGIN_DEVIATIONS * self.deviation, _LEAST_MARGIN_K), _LARGEST_MARGIN_K)


class Aim(BaseModel, frozen=True):
    """What the plan expects of a slot, from which the next slot learns its safety margins."""

    operative: float = Field(description="Expected at the slot's end")
    near: Literal["low", "high"] | None = Field(description="The limit that the plant is holding it at")
    low: Shortfall
    high: Shortfall


class OperatorCommand(BaseModel, frozen=True):
    time: datetime
    who: str
    why: str


class HeldSetpoint(OperatorCommand, frozen=True):
    value: float
    until: datetime


class Override(OperatorCommand, frozen=True):
    """Air setpoints, in the zone's unit. One that is null follows the plan. `who` and `until` are of the newest."""

    until: datetime
    heating: float | None = None
    cooling: float | None = None
    humidity: float | None = Field(None, description="In % RH")
    earlier: dict[SetpointKind, HeldSetpoint] = Field(
        {}, description="Those of the setpoints that an earlier request set, each with its own end"
    )

    @classmethod
    def of(cls, held: Mapping[SetpointKind, HeldSetpoint]) -> "Override | None":
        if not held:
            return None
        newest = max(held.values(), key=lambda each: each.time).model_dump(exclude={"value"})
        earlier = {kind: each for kind, each in held.items() if each.model_dump(exclude={"value"}) != newest}
        return cls.model_validate({**newest, **{kind: each.value for kind, each in held.items()}, "earlier": earlier})

    @property
    def held(self) -> dict[SetpointKind, HeldSetpoint]:
        """Each setpoint that it holds, with who set it and until when."""
        values = {kind: getattr(self, kind) for kind in SETPOINT_KINDS}
        return {
            kind: self.earlier.get(kind)
            or HeldSetpoint(time=self.time, who=self.who, why=self.why, value=value, until=self.until)
            for kind, value in values.items()
            if value is not None
        }

    @property
    def holds_a_temperature(self) -> bool:
        return self.heating is not None or self.cooling is not None

    @property
    def first_end(self) -> datetime:
        return min(each.until for each in self.held.values())

    def adds_to(self, known: "Override | None") -> bool:
        """Whether someone has set something since. That a part of it has ended is no news."""
        return known is None or not self.held.items() <= known.held.items()


class Setpoint(SlotRecord, frozen=True):
    zone: str
    unit: str
    mode: Literal["advise", "control"]
    basis: Literal["band", "plan", "override"] = Field(description="What the setpoints follow")
    band: Range
    operative: float = Field(description="The present target: the room's temperature, held between the two setpoints")
    heating: Level
    cooling: Level
    humidity: Moisture | None
    offset: float = Field(description="Operative minus air temperature, smoothed and bounded")
    assumed: bool = Field(description="True when operative temperature is not known, and is taken to be the air's")
    temperature: Temperature
    running_mean: float | None = Field(description="Running mean outdoor temperature")
    aim: Aim | None = Field(description="Null without a plan")
    hazard: str | None = Field(description="Why these setpoints are not fit to be written")
    override: Override | None = None
    is_open: bool | None = Field(None, description="Whether the zone is in use. Null if it has no hours or occupancy")
    reason: str

    @property
    def headline(self) -> str:
        """The first sentence of the reason."""
        return re.split(r"(?<=\.) ", self.reason, maxsplit=1)[0]


class Miss(BaseModel, frozen=True):
    """A spell in which the plan is outside the band."""

    start: datetime
    end: datetime
    side: Literal["below", "above"]
    by: float = Field(description="The largest distance from the band")


class Totals(BaseModel, frozen=True):
    """Over the horizon. Each is null where the plant's kW, the price or the carbon intensity is not known."""

    energy_kwh: float | None
    cost: float | None
    carbon_kg: float | None
    peak_kw: float | None


class SitePeak(BaseModel, frozen=True):
    """The whole site's demand in the billing month, in kW."""

    so_far_kw: float | None = Field(description="Null until a slot of the month has been measured")
    free_kw: float = Field(description="What is paid for already, or is expected to be reached anyway")
    planned_kw: float = Field(description="What the plans keep it to. It is never less than `free_kw`")


class Plan(SlotRecord, frozen=True):
    """Each list has a value for each slot."""

    zone: str
    unit: str
    objective: Literal["cost", "energy", "carbon"]
    currency: str
    times: list[datetime]
    low: list[float]
    high: list[float]
    heating: list[float] = Field(description="The operative setpoint")
    cooling: list[float]
    operative: list[float] = Field(description="Predicted for the slot's end")
    outdoor: list[float]
    price: list[float] | None
    power_kw: list[float] | None = Field(description="Electricity or fuel, after the COPs")
    expected: Totals
    following_the_band: Totals = Field(description="An estimate, by the same model, for no plan")
    site_peak: SitePeak | None = Field(None, description="Null unless a demand charge bears on the zone")
    misses: list[Miss] = Field(description="When the band cannot be held")
    reason: str
    notes: list[str]


class Operation(BaseModel, frozen=True):
    """How the zone and its plant are expected to run through one slot. Powers are means over the slot."""

    heating_setpoint: float = Field(description="Operative")
    cooling_setpoint: float = Field(description="Operative")
    operative: float = Field(description="Predicted for the slot's end")
    heating_kw: float | None = Field(description="Heat delivered. Null where the plant's kW are not known")
    cooling_kw: float | None = Field(description="Heat removed")
    bought_kw: float | None = Field(description="Electricity or fuel, after the COPs")
    electricity_kw: float | None = Field(None, description="The part of that which passes the site's meter")
    cost: float | None = Field(description="Of the slot")
    carbon_kg: float | None = Field(description="Of the slot")


class PlanStep(SlotRecord, frozen=True):
    """The first slot of a plan. Only the latest plan is kept whole, so this is the history of what was planned."""

    zone: str
    unit: str
    currency: str
    outdoor: float
    heating_price: float | None = Field(description="Of a kWh bought. Null without a tariff")
    cooling_price: float | None
    planned: Operation
    following_the_band: Operation = Field(description="By the same model and from the same state, with no plan")


SETPOINTS = Journal("setpoints", Setpoint)
PLAN_STEPS = Journal("plan_steps", PlanStep)
PLANS = DocumentTable("plans", Plan)
