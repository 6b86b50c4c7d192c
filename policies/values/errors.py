"""Refusals of a request. Each message names the cause, and is shown to whoever sent it."""


class Refused(Exception):
    """Nothing was changed."""


class Malformed(Refused):
    """The input cannot be read at all."""


class Invalid(Refused):
    """The input can be read, and is wrong."""


class TooLarge(Refused):
    pass


class Unauthenticated(Refused):
    pass


class Forbidden(Refused):
    pass


class NotFound(Refused):
    pass


class Conflict(Refused):
    pass


class Unavailable(Refused):
    """Something that the gateway depends on does not answer."""
