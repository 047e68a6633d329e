"""Gives commands a client of the running service, and tells each of its failures in one line."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from combandit.service.api.settings import Settings
from combandit.service.cli.importing import without_collections
from combandit.service.cli.options import setting

if TYPE_CHECKING:
    from combandit import CombanditError

ROWS_SHOWN = 20

_ADVICE = {
    "unreachable": "; run `combandit serve`, or set --url",
    "bad_answer": "; check --url",
}


def remote(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `--url`, and a Client as its first argument."""

    @setting("--url", default=f"http://{Settings.host}:{Settings.port}", help="Where the service is.")
    @wraps(command)
    def connected(url: str, **arguments: Any) -> None:
        # Pydantic would search every installed package for plug-ins.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
        with without_collections():
            from combandit import Client, CombanditError
            from combandit.service.domain.bad_files import BadFile

        try:
            client = Client(url, os.environ.get("COMBANDIT_API_KEY"), timeout=None)
        except ValueError as error:
            raise click.ClickException(f"{error}; check --url and COMBANDIT_API_KEY") from None
        try:
            with client:
                command(client, **arguments)
        except CombanditError as error:
            raise _refusal(_advised(error), error.errors) from None
        except BadFile as error:
            raise _refusal(str(error), error.rows) from None
        except BrokenPipeError:
            raise  # Click ends quietly when the reader, such as `head`, has left.
        except OSError as error:
            raise click.ClickException(f"{error.filename or 'a file'}: {error.strerror}") from None

    return connected


def given(values: dict[str, Any]) -> dict[str, Any]:
    """Leaves out the options that were not used."""
    return {name: value for name, value in values.items() if value not in (None, ()) and value is not False}


def in_flags(text: str) -> str:
    """The service names options as `item_column`; here they are --item-column."""
    options = click.get_current_context().command.params
    flags = {option.name: option.opts[0] for option in options if isinstance(option, click.Option)}
    return re.sub(r"`(\w+)`", lambda name: flags.get(name[1], name[0]), text)


def tell_rows(faults: Sequence[Mapping[str, Any]]) -> None:
    for fault in faults[:ROWS_SHOWN]:
        click.echo(in_flags(f"line {fault['line']}: {fault['detail']}"), err=True)


def _advised(error: "CombanditError") -> str:
    if error.code == "unauthorized":
        return "the service needs a valid key; set COMBANDIT_API_KEY"
    return error.detail + _ADVICE.get(error.code, "")


def _refusal(detail: str, rows: Sequence[Mapping[str, Any]]) -> click.ClickException:
    if len(rows) > 1:
        tell_rows(rows)
    return click.ClickException(in_flags(detail))
