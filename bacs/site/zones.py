"""Zones and their comfort bands. Temperatures are in the unit of the zone's air sensor."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from bacs.errors import suggestion
from bacs.physics.bands import STANDARDS, Band, Comfort
from bacs.physics.conservation import CONSERVATION, DAILY_SWING_K, RAMP_K_PER_HOUR
from bacs.physics.operative import STILL_AIR
from bacs.site.control import Control
from bacs.site.fields import Table
from bacs.site.hours import OpeningHours
from bacs.site.plant import Plant
from bacs.site.units import Conversion

Range = Annotated[list[float], Field(min_length=2, max_length=2)]
Source = Literal["sensor", "globe", "surfaces", "estimator", "assumed"]

BANDS = [*STANDARDS, *CONSERVATION]

# From a store that is only kept from freezing to a hot workshop. A limit outside this is in the wrong unit.
LIVEABLE_CELSIUS = (0.0, 45.0)

_DEFAULT_KELVINS = {"margin": 0.5, "deadband": 1.0, "ramp": 1.0, "max_offset": 3.0}
_PLANNED_RAMP = 4.0  # K/h. A plan limits its own moves, and needs to stop the plant sharply before a peak price
_NARROWEST_HUMIDITY_RANGE = 4  # percentage points
_VIEW_FACTOR_TOLERANCE = 0.02  # lets factors that were rounded to two places sum to 1

_SOURCES: dict[str, Source] = {
    "operative_temperature": "sensor",
    "globe_temperature": "globe",
    "surfaces": "surfaces",
    "estimator": "estimator",
}


class BandTable(Table):
    """A standard's band, one of the user's own, or a standard's with some limits changed."""

    base: str | None = None
    low: float | None = None
    high: float | None = None
    heating: Range | None = None
    cooling: Range | None = None
    below: PositiveFloat | None = None
    above: PositiveFloat | None = None
    humidity: Range | None = None
    humidity_swing: PositiveFloat | None = None
    temperature_swing: PositiveFloat | None = None
    mean_temperature: float | None = None
    mean_humidity: float | None = Field(None, ge=35, le=65)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        given = self.model_fields_set - {"humidity", "humidity_swing", "temperature_swing"}
        means = {"mean_temperature", "mean_humidity"}
        needed_means = means if self.base and self.base.startswith("ashrae-") else set()
        if self.base is None:
            if given not in ({"low", "high"}, {"heating", "cooling"}):
                raise ValueError("Give `low` and `high`, or `heating` and `cooling` ranges, or a `base` band.")
        elif self.base not in BANDS:
            raise ValueError(f"There is no band called {self.base!r}. {suggestion(self.base, BANDS)}")
        elif len(given & {"low", "high"}) == 1 or ("low" in given and given & {"heating", "cooling"}):
            raise ValueError("To change the limits of a `base` band, give `low` and `high`, or `heating` or `cooling`.")
        elif given & {"below", "above"} and not self.is_adaptive:
            raise ValueError("`below` and `above` apply to an adaptive band only.")
        elif given & means != needed_means:
            raise ValueError(
                "ASHRAE's museum classes, and no other band, lie about the collection's annual "
                "`mean_temperature` and `mean_humidity`."
            )
        return self

    @model_validator(mode="after")
    def _limits_humidity_soundly(self) -> Self:
        if self.humidity:
            low, high = self.humidity
            if low < 0 or high > 100 or high - _NARROWEST_HUMIDITY_RANGE < low:
                raise ValueError(
                    f"`humidity` is a range in %, at least {_NARROWEST_HUMIDITY_RANGE} wide, such as [40, 60]."
                )
        if self.humidity_swing and not self.humidity_band():
            raise ValueError("`humidity_swing` needs a `humidity` range.")
        return self

    @property
    def follows_the_season(self) -> bool:
        """Whether it needs the zone's own means of the last 30 days."""
        return self.mean_humidity is not None

    @property
    def is_adaptive(self) -> bool:
        return self.base in STANDARDS and STANDARDS[self.base].adaptive is not None

    @property
    def daily_swing(self) -> float | None:
        return self.humidity_swing or (CONSERVATION[self.base].daily_swing if self.base in CONSERVATION else None)

    @property
    def is_for_a_collection(self) -> bool:
        return self.base in CONSERVATION

    def temperature_swing_k(self, to_celsius: Conversion) -> float | None:
        """How far the temperature may move within 24 hours."""
        if self.temperature_swing:
            return self.temperature_swing * to_celsius.factor
        return DAILY_SWING_K if self.is_for_a_collection else None

    def humidity_band(self, seasonal: float | None = None) -> Band | None:
        """In %. `seasonal` is the zone's recent mean humidity, for a band that follows the season."""
        if self.humidity:
            return Band(*self.humidity)
        if self.base not in CONSERVATION:
            return None
        rule = CONSERVATION[self.base].humidity
        return rule if isinstance(rule, Band) else rule.band(self.mean_humidity or 0, seasonal)

    def collection_band(self, to_celsius: Conversion, seasonal: float | None = None) -> Band | None:
        """A collection's own temperatures in °C, without the limits that were set for visitors."""
        if self.base not in CONSERVATION:
            return None
        rule = CONSERVATION[self.base].temperature
        return rule if isinstance(rule, Band) else rule.band(to_celsius(self.mean_temperature or 0), seasonal)

    def comfort(self, to_celsius: Conversion, seasonal: float | None = None) -> Comfort:
        """In °C. `seasonal` is the zone's recent mean temperature, for a band that follows the season."""
        if self.low is not None and self.high is not None:
            all_year = Band(to_celsius(self.low), to_celsius(self.high))
            return Comfort(all_year, all_year)
        base = STANDARDS.get(self.base or "", STANDARDS["en16798-II"])
        if collection := self.collection_band(to_celsius, seasonal):
            base = Comfort(collection, collection)
        adaptive = base.adaptive and replace(
            base.adaptive,
            below=self.below * to_celsius.factor if self.below else base.adaptive.below,
            above=self.above * to_celsius.factor if self.above else base.adaptive.above,
        )
        return Comfort(
            Band(*to_celsius.both(self.heating)) if self.heating else base.heating,
            Band(*to_celsius.both(self.cooling)) if self.cooling else base.cooling,
            adaptive,
        )


class Zone(Table):
    air_temperature: str
    outdoor_temperature: str | None = None
    band: BandTable = BandTable(base="en16798-II")
    setback: Range | None = None
    hours: OpeningHours | None = None
    occupancy: str | None = None
    humidity: str | None = None
    mode: Literal["advise", "control"] = "advise"
    plant: Plant | None = None
    control: Control | None = None

    operative_temperature: str | None = None
    globe_temperature: str | None = None
    globe_diameter: float = Field(0.15, ge=0.01, le=0.5)
    surfaces: Annotated[dict[str, PositiveFloat], Field(min_length=1)] | None = None
    estimator: str | None = None
    air_speed: float = Field(STILL_AIR, ge=0, le=2)

    margin: float | None = Field(None, ge=0)
    deadband: PositiveFloat | None = None
    ramp: PositiveFloat | None = None
    max_offset: float | None = Field(None, ge=0)

    @field_validator("band", mode="before")
    @classmethod
    def _named_band(cls, band: Any) -> Any:
        return {"base": band} if isinstance(band, str) else band

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = sorted(self.model_fields_set & _SOURCES.keys())
        if len(given) > 1:
            raise ValueError(f"Operative temperature has one source. Keep one of {', '.join(given)}.")
        if self.surfaces and abs(sum(self.surfaces.values()) - 1) > _VIEW_FACTOR_TOLERANCE:
            raise ValueError(f"The view factors of `surfaces` sum to {sum(self.surfaces.values()):g}, not 1.")
        if self.mode == "control" and not self.control:
            raise ValueError('mode = "control" needs the `control` table: setpoints, a `fallback` and a `heartbeat`.')
        return self

    @field_validator("hours")
    @classmethod
    def _names_a_day(cls, hours: OpeningHours) -> OpeningHours:
        if not hours.names_a_day:
            raise ValueError("A zone's hours replace the site's, so give them in full: { weekdays = \"08:00-18:00\" }.")
        return hours

    @property
    def hours_key(self) -> str | None:
        """For caches. It says which keys were given too, since leaving out `site_holidays` means "as the site"."""
        return repr((self.hours, sorted(self.hours.model_fields_set))) if self.hours else None

    @property
    def source(self) -> Source:
        """Where the zone's operative temperature comes from."""
        return next((source for key, source in _SOURCES.items() if getattr(self, key)), "assumed")

    def kelvins(self, key: Literal["margin", "deadband", "ramp", "max_offset"], to_celsius: Conversion) -> float:
        """A setting that is a temperature difference, in K."""
        given: float | None = getattr(self, key)
        if given is not None:
            return given * to_celsius.factor
        if key == "ramp" and self.band.is_for_a_collection:
            return RAMP_K_PER_HOUR
        if key == "ramp" and self.plant and not self.band.humidity_band():
            return _PLANNED_RAMP
        return _DEFAULT_KELVINS[key]
