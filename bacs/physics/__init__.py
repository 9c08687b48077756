"""Pure functions of building physics. Temperatures are in °C."""
