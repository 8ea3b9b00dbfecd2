"""Each module measures edgephm beside its alternative, in one run. `python -m benchmarks` runs them all."""
