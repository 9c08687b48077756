"""Long measurements, each with its peers in the same run. docs/benchmarks.md has the latest figures."""
