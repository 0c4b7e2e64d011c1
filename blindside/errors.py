"""The ways in which a command ends early: input that the user can correct, or a signal."""


class InputError(Exception):
    """Bad input. The command line prints the message alone, so it names the cause and the fix."""


class Stopped(SystemExit):
    """The run saved itself on a signal. Its status is 128 plus the signal's number."""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside an `InputError`."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
