"""The `combandit` command. Each subcommand imports what is heavy only when it runs."""

from importlib import import_module

import click

COMMANDS = {
    "serve": ("serve",),
    "demo": ("demo",),
    "simulate": ("simulate",),
    "database": ("migrate", "backup", "restore"),
    "keys": ("keys",),
    "sessions": ("create", "items", "change", "delete", "sessions", "report", "mode"),
    "history": ("revisions", "revert", "audit"),
    "repairs": ("retract", "retractions", "unretract", "erase"),
    "decisions": ("select", "observe"),
    "what_if": ("what-if",),
    "quotas": ("quotas",),
    "imports": ("import", "imports", "undo"),
    "transfer": ("log", "export", "load"),
}
"""By the module that has them."""


class _Commands(click.Group):
    """Imports only the module of the command that is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for names in COMMANDS.values() for name in names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For an unknown name all are imported, so that click can suggest the nearest.
        for module in [module for module, names in COMMANDS.items() if cmd_name in names] or COMMANDS:
            for value in vars(import_module(f"combandit.service.cli.{module}")).values():
                if isinstance(value, click.Command) and value.name in COMMANDS[module]:
                    self.add_command(value)
        return super().get_command(ctx, cmd_name)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="combandit")
def main() -> None:
    """Learn which combination of items works best, under your rules."""
