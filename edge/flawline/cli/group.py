"""A group of commands that imports only the one that is run, and shows our errors without a traceback."""

import importlib
from collections.abc import Mapping
from typing import Any

import click

from flawline.errors import FlawlineError


class LazyGroup(click.Group):
    """`summaries` names each command: the `command` of `package`'s module of that name, or of the one in `modules`."""

    def __init__(
        self, name: str, package: str, summaries: Mapping[str, str], help: str, modules: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(
            name, help=help, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
        )
        self._package, self._summaries, self._modules = package, summaries, modules or {}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        module = self._modules.get(cmd_name, cmd_name.replace("-", "_"))
        return importlib.import_module(f"{self._package}.{module}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FlawlineError as error:
            message, status = str(error), error.exit_status
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "sklearn", "scipy", "onnx", "pywt"):
                raise
            message = f"This command needs {error.name}. Run `make install` in the checkout to add the training extra."
            status = 1
        except BrokenPipeError:
            raise
        except OSError as error:
            message, status = f"{error.filename or 'System error'}: {error.strerror or error}.", 1
        click.echo(f"Error: {message}", err=True)
        raise click.exceptions.Exit(status)
