"""PyPaimon's `pypaimon.data`."""

from rowsmith.data.variant_path import variant_get, variant_replace, variant_set

__all__ = ["variant_get", "variant_replace", "variant_set"]
