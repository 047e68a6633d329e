import pytest

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres, programs
    from tests.support.programs import missing

    if programs() is None:
        missing("the PostgreSQL server is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The URL of an empty database. Whatever uses it runs once on each store."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/combandit.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def api(database):
    from tests.support.api import Api

    with Api(database) as api:
        yield api


@pytest.fixture
def sqlite_api(tmp_path):
    """For what the store plays no part in."""
    from tests.support.api import Api

    with Api(f"sqlite:///{tmp_path}/combandit.db") as api:
        yield api
