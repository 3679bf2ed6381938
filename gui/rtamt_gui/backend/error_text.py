"""Convert the backend's exceptions to text for the UI."""

import logging
import re

from rtamt.errors import RtamtError

_logger = logging.getLogger(__name__)
_SHELL_COMMAND_PATTERN = re.compile(r"`((?:rtamt|sudo) [^`]*)`")  # excludes file names


def format_error(error: Exception) -> str:
    """Return the text to show for `error`. Log it if it is unexpected."""
    if isinstance(error, RtamtError):
        return _SHELL_COMMAND_PATTERN.sub(r"\1", error.message)
    _logger.error("Unexpected exception in the backend process", exc_info=error)
    return (
        "That did not work, because of a fault in rtamt. Try again; if it recurs, report it with "
        f"the text from Show the log. Unexpected {type(error).__name__}: {error}."
    )
