"""PyPaimon's `pypaimon.write.commit`."""
