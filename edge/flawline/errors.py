"""Failures that a user can mend. Each message names the file or device, the cause and the remedy."""


class FlawlineError(Exception):
    """Shown to the user as one message, without a traceback."""

    exit_status = 1


class InputError(FlawlineError):
    """A picture, label, model or other input cannot be used."""


class DeviceError(FlawlineError):
    """A camera, pin, disk or broker does not work."""


class SettingsError(FlawlineError):
    """The command or a settings file is wrong."""

    exit_status = 2


class EditedMeanwhile(SettingsError):
    """Saving would overwrite someone else's change."""

    def __init__(self) -> None:
        super().__init__("Someone else has changed this meanwhile, so nothing was saved. Load it again.")
