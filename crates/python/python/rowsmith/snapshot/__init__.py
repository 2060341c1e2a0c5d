"""PyPaimon's `pypaimon.snapshot`."""
