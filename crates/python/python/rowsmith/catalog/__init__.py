"""PyPaimon's `pypaimon.catalog`."""
