"""PyPaimon's `pypaimon.schema`."""
