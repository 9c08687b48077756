"""The store's tests run on SQLite, and in `make test-full` on a PostgreSQL of their own."""

import pytest


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.full)])
def database(request):
    return "bacs.db" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
