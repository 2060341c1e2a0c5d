"""The name of an option."""


class ConfigOption(str):
    """It is its key too, so it can stand in a dictionary of options."""

    def key(self) -> str:
        return str(self)
