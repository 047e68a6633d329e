"""The servers that a benchmark sends its load to."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.load.peers import peer
from tests.support.server import Server


class Servers(ExitStack):
    """Starts servers that all stop at the end."""

    def __init__(self):
        super().__init__()
        # The system's temporary folder may be in memory, where a sync costs nothing.
        self.folder = Path(self.enter_context(TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-")))

    def peer(self, name):
        return self.enter_context(peer(self.folder, name))

    def serving(self, document, checkout=None, database=None):
        """A server that has this session. It runs the code of another `checkout` if one is given."""
        folder = Path(mkdtemp(dir=self.folder))
        environment = checkout and {"PYTHONPATH": str(import_root(checkout.resolve(), folder))}
        server = self.enter_context(Server(folder, database=database, environment=environment))
        server.client.post("/sessions", json=document).raise_for_status()
        return server


def import_root(checkout, spare_folder):
    """Release 0.1.0 has `service/` and `solvers/` at its top, and only an install makes them one package."""
    if (checkout / "combandit").is_dir():
        return checkout
    package = spare_folder / "combandit"
    package.mkdir()
    (package / "__init__.py").write_text(f"__path__ = [{str(checkout)!r}]\n")
    return spare_folder
