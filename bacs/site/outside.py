"""What a site takes from outside, and what it sends there. Without these tables, nothing."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from bacs.site.fields import Table


def _is_http(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not url.isprintable():
        raise ValueError('This must be an address like "https://HOST/PATH".')
    return url


Url = Annotated[str, AfterValidator(_is_http)]

WEATHER_UNITS = {"temperature": "degC", "humidity": "%", "radiation": "W/m2", "wind": "m/s"}


class Weather(Table):
    source: Literal["open-meteo", "epw", "pushed"] = "pushed"
    temperature: str | None = None
    humidity: str | None = None
    radiation: str | None = None
    wind: str | None = None
    latitude: float | None = Field(None, ge=-90, le=90)
    longitude: float | None = Field(None, ge=-180, le=180)
    url: Url = "https://api.open-meteo.com/v1/forecast"
    api_key: str | None = None
    file: str | None = None

    @property
    def points(self) -> dict[str, str]:
        """The point of each quantity that the site has."""
        return {key: name for key in WEATHER_UNITS if (name := getattr(self, key))}

    @model_validator(mode="after")
    def _has_what_its_source_needs(self) -> Self:
        needs = {"open-meteo": {"latitude", "longitude"}, "epw": {"file"}, "pushed": set()}[self.source]
        takes = needs | ({"url", "api_key"} if self.source == "open-meteo" else set()) | {"source", *WEATHER_UNITS}
        if absent := sorted(needs - self.model_fields_set):
            raise ValueError(f'source = "{self.source}" needs {" and ".join(absent)}.')
        if stray := sorted(self.model_fields_set - takes):
            raise ValueError(f'{stray[0]} is not used with source = "{self.source}". Name the source that it is for.')
        if needs and not self.points:
            raise ValueError('Name the points that the weather is for, such as temperature = "outdoor_t".')
        return self


class Alerts(Table):
    webhook: Url | None = None
