"""PyPaimon's `pypaimon.table`."""
