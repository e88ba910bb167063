"""Failures that users can act on. The command line prints them without a traceback."""


class BigembedError(Exception):
    """Its message names the cause and the remedy."""


class InputError(BigembedError, ValueError):
    """A file or an object is not what it should be."""


class UnknownIdError(InputError, KeyError):
    """A model has no node of that name."""

    __str__ = Exception.__str__  # KeyError would quote the message


class OptionError(BigembedError, ValueError):
    """A setting is out of range or does not apply."""


class ResourceError(BigembedError):
    """Memory, disk or workers are short."""


class BudgetError(ResourceError):
    """No plan fits the memory that a job was given."""


class StoreError(BigembedError):
    """A store or a checkpoint is damaged, busy, foreign or too new."""


class DivergedError(BigembedError):
    """Training gave numbers that are not finite."""


class Stopped(KeyboardInterrupt):
    """The job was asked to stop, and has saved its progress."""
