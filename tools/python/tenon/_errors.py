"""The core's errors as exceptions. Each is also the built-in exception that Python code expects."""


class Error(Exception):
    """Any failure of Tenon. `op` and `cause` are the same in every mode; the message adds more."""

    op: str = ""
    cause: str = ""


class InvalidInputError(Error, ValueError):
    """The arguments, or a file's contents, are wrong."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but no loaded plugin can carry it out."""


class CancelledError(Error):
    """The call was given up."""


class OutOfMemoryError(Error, MemoryError):
    """A device, or the memory budget, has no room."""


class PluginError(Error):
    """A plugin broke its contract."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class DeviceError(Error):
    """A device has failed."""


# By TenonStatus.
_CLASSES: dict[int, type[Error]] = {
    2: InvalidInputError,
    3: UnsupportedError,
    4: CancelledError,
    5: OutOfMemoryError,
    6: PluginError,
    7: FileError,
    8: DeviceError,
}


def error_for(status: int, message: bytes, op: bytes, cause: bytes) -> Error:
    """The core's text may quote a file's name, which need not be UTF-8."""
    error = _CLASSES.get(status, Error)(message.decode(errors="replace"))
    error.op = op.decode(errors="replace")
    error.cause = cause.decode(errors="replace")
    return error
