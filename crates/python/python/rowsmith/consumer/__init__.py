"""PyPaimon's `pypaimon.consumer`."""
