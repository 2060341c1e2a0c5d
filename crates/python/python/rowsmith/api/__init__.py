"""PyPaimon's `pypaimon.api`."""
