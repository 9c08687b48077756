"""Zones: their operative temperature, band and setpoints."""
