"""PyPaimon's `pypaimon.table.system`."""
