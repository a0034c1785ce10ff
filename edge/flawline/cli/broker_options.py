"""The options by which a command names a broker."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OPTIONS = (
    click.option("--broker", metavar="URL", help="mqtt://HOST:1883, or mqtts://HOST:8883 for TLS."),
    click.option("--mqtt", "protocol", type=click.Choice(["5", "3.1.1"]), default="5", help="The protocol's version."),
    click.option("--username", help="For the broker."),
    click.option("--password-file", type=_FILE, help="Holds the broker's password on its first line."),
    click.option("--ca-file", type=_FILE, help="The authority that signed the broker's certificate."),
    click.option("--certificate-file", type=_FILE, help="A client certificate, if the broker asks for one."),
    click.option("--key-file", type=_FILE, help="That certificate's key."),
)
_NAMES = ("protocol", "username", "password_file", "ca_file", "certificate_file", "key_file")


def _refuse_unused() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in _NAMES and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[0]} is used only with --broker. Add --broker URL.")


def broker_options(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command one argument, `mqtt`: the broker's settings, or None if none was named."""

    @functools.wraps(function)
    def with_broker(broker: str | None, **arguments: Any) -> None:
        from flawline.mqtt.settings import broker_from_options

        options = {name: arguments.pop(name) for name in _NAMES}
        if broker is None:
            _refuse_unused()
        function(mqtt=None if broker is None else broker_from_options(broker, **options), **arguments)

    return functools.reduce(lambda command, option: option(command), reversed(_OPTIONS), with_broker)
