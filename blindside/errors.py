"""The error for input that the user can correct."""


class InputError(Exception):
    """Bad input. The command line prints the message alone, so it names the cause and the fix."""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside an `InputError`."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
