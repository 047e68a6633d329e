"""The `combandit` command. Each subcommand imports what is heavy only when it runs."""

import click

from combandit.service.cli import decisions, history, imports, keys, repairs, sessions, transfer
from combandit.service.cli.database import backup, migrate, restore
from combandit.service.cli.demo import demo
from combandit.service.cli.quotas import quotas
from combandit.service.cli.serve import serve
from combandit.service.cli.simulate import simulate
from combandit.service.cli.what_if import what_if


@click.group(
    commands=[
        *(serve, demo, simulate, migrate, backup, restore, keys.keys),
        *(sessions.create, sessions.items, sessions.change, sessions.delete, sessions.list_sessions),
        *(history.revisions, history.revert, history.audit),
        *(repairs.retract, repairs.retractions, repairs.unretract, repairs.erase),
        *(decisions.select, decisions.observe, sessions.report, sessions.change_mode, what_if, quotas),
        *(
            imports.import_file,
            imports.list_imports,
            imports.undo,
            transfer.log,
            transfer.export,
            transfer.load,
        ),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="combandit")
def main() -> None:
    """Learn which combination of items works best, under your rules."""
