"""The ways in which a command ends early: input that the user can correct, or a signal."""

import re

# A setting as a message writes it: in backticks, after its section, and perhaps before a value.
_SETTING = re.compile(r"`(model|data|trainer)\.([\w.]+)(?: ([^`]+))?`")
# `import MODULE` is right as it stands in Python, and is an option on the command line.
_OPTION = re.compile(rf"{_SETTING.pattern}|`import [^`]+`")


class InputError(Exception):
    """Bad input. The message is shown alone, so it names the cause and the fix.

    A message names a setting like `model.labels predicted`, backticks included. Python shows that as
    `labels=predicted`, and the command line as --model.labels predicted.
    """

    @property
    def message(self) -> str:
        """The text as it was written, for quoting inside another `InputError`."""
        return super().__str__()

    def __str__(self) -> str:
        return _SETTING.sub(_as_argument, self.message)

    def for_command_line(self) -> str:
        """The message, with each setting spelt as an option."""
        return _OPTION.sub(lambda setting: "--" + setting[0].strip("`"), self.message)


class Stopped(SystemExit):
    """The run saved itself on a signal. Its status is 128 plus the signal's number."""


def first_line(error: BaseException) -> str:
    """Another error, short enough to quote inside an `InputError`."""
    text = error.message if isinstance(error, InputError) else str(error)
    return next(iter(text.strip().splitlines()), type(error).__name__)


def root_cause(error: BaseException) -> str:
    """Why a constructor failed. jsonargparse buries that under a dump of the constructor's arguments."""
    while error.__cause__ and not isinstance(error, InputError):
        error = error.__cause__
    return first_line(error)


def _as_argument(setting: re.Match[str]) -> str:
    _, name, value = setting.groups()
    if value in ("true", "false"):
        value = value.capitalize()
    return f"`{name}={value}`" if value else f"`{name}`"
