"""From samples, files and pushed values to readings."""
