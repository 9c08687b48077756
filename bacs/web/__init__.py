"""The operator's dashboard: pages that are drawn on the server, and act through the API."""
