"""Replayed and simulated buildings, behind real Modbus servers on loopback."""
