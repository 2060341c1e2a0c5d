"""PyPaimon's `pypaimon.tag`."""
