"""PyPaimon's `pypaimon.read`."""
