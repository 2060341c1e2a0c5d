"""PyPaimon's `pypaimon.branch`."""
