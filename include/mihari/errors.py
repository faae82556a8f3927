"""The one error that users are meant to read."""


class MihariError(Exception):
    """Bad input or configuration. The message names the monitor or file, the place and the fix.

    The command line prints it without a traceback. It never holds a secret.
    """


class UnavailableError(MihariError):
    """A database or service did not answer. Unlike bad input, this is worth a retry."""


class UnreadableModelError(MihariError):
    """The bytes are damaged, foreign, or would score differently under the installed libraries."""
