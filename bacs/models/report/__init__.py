"""A version's report: one HTML file that works offline."""
