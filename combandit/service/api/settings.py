"""How the service is run. Light to import, so that `--help` is quick."""

from dataclasses import dataclass, field
from ipaddress import ip_address

DAY = 86_400


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    database: str = field(default="sqlite:///combandit.db", repr=False)
    workers: int = 1
    api_key: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    retention: float = 30 * DAY
    idle_memory: int = 256
    """MiB, for the sessions that are not in use."""
    access_log: bool = False
    keep_alive: int = 75
    """Seconds. Many balancers drop an idle connection after 60, and they should be the ones to close it."""

    @property
    def needs_key(self) -> bool:
        return self.api_key is not None or not is_loopback(self.host)
