"""The errors that a caller is expected to handle."""


class InputError(ValueError):
    """A file, array or option cannot be used. The message names it and the cause."""


class MissingExtraError(InputError):
    """A feature needs packages that the base install leaves out."""

    @classmethod
    def of(cls, feature: str, extra: str) -> "MissingExtraError":
        """The error that tells a user how to install `extra`."""
        return cls(
            f"{feature} needs the '{extra}' extra. "
            f'In a clone of fundusreg, run: pip install ".[{extra}]"'
        )


class RejectedError(RuntimeError):
    """A transform was asked of a rejected registration. The message gives the reason."""
