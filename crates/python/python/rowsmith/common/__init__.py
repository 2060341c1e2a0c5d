"""PyPaimon's `pypaimon.common`."""
