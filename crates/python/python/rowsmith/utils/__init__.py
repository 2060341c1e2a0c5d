"""PyPaimon's `pypaimon.utils`."""
