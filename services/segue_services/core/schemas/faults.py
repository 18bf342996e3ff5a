"""The one fault that another value cannot mend."""


class BrokenSchemaError(ValueError):
    """The schema is at fault, and not the value."""
