"""PyPaimon's `pypaimon.common.options`."""

from rowsmith.common.options.config_option import ConfigOption
from rowsmith.common.options.options import Options

__all__ = ["ConfigOption", "Options"]
