"""The U-value of a building's opaque envelope, from its year, floor area and type (paper 2)."""
