"""Measurements. ``python -m benchmarks`` times every interface beside its peers."""
