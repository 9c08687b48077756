"""Building-automation control: from Modbus registers to predictions and setpoints."""
