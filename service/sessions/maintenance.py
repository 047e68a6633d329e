"""Work on a database as a whole, from outside the service."""

from contextlib import closing

from combandit.service.store.interface import StoreError as StoreError
from combandit.service.store.opening import open_store, schema_version


async def migrate(url: str) -> int:
    with closing(await open_store(url)) as store:
        return await store.read(schema_version)
