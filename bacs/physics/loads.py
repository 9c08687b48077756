"""Air-side loads and occupants' gains: Eq. 1 to 3, 7 and 8 of paper 3."""

from bacs.physics.moist_air import Air

HEAT_CAPACITY = 1.006  # kJ/(kg·K), of dry air
VAPORISATION = 2501.0  # kJ/kg


def sensible_load(flow: float, before: float, after: float) -> float:
    """The kW that take `flow` kg/s of air from one temperature to another."""
    return flow * HEAT_CAPACITY * (after - before)


def latent_load(flow: float, before: Air, after: Air) -> float:
    """The kW that take `flow` kg/s of air from one humidity ratio to another."""
    return flow * VAPORISATION * (after.humidity_ratio - before.humidity_ratio)


def total_load(flow: float, before: Air, after: Air) -> float:
    """From supply to room air, this is the room load. From outdoor or mixed air to supply, the system load."""
    return sensible_load(flow, before.temperature, after.temperature) + latent_load(flow, before, after)


def occupant_heat(people: float, temperature: float) -> float:
    """Sensible heat, W."""
    return max(176 - 4.46 * temperature, 0) * people


def occupant_moisture(people: float, temperature: float) -> float:
    """Water vapour, kg/s."""
    return max(4.46 * temperature - 46, 0) / (1000 * VAPORISATION) * people
