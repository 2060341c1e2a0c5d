"""PyPaimon's `pypaimon.table.row`."""
