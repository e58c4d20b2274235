"""The agent reaches the same tables as Helm, with any connection string that Helm takes."""

from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from helmspoke_core.api.kinds import Key
from helmspoke_core.faults import UserError
from helmspoke_helm.storage.connection_string import parse_connection_string, with_tls_files
from helmspoke_helm.storage.record import Record
from helmspoke_helm.storage.sql import SqlStorage
from tests.harness import run

URL = "postgres://helm:{password}@127.0.0.1:{port}/{name}?sslmode=disable"
PAIRS = "host=127.0.0.1 port={port} user=helm password={password} sslmode=disable"
RECORD = Record({"name": "web", "version": 1, "info": {"status": "deployed"}}, {})


@pytest.mark.parametrize(
    ("form", "schema"),
    [
        (URL + "&search_path=own", "own"),
        (URL + "&search_path=%22two+words%22,+public&statement_timeout=9s", '"two words"'),
        (URL + "&options=-c+search_path%3Down&timezone=UTC&application_name=a+b", "own"),
        (URL + "&binary_parameters=yes&disable_prepared_binary_result=yes", "public"),
        (PAIRS + " dbname = {name} search_path='own, public' datestyle='ISO, MDY'\n", "own"),
        (PAIRS + r" database={name} client_encoding=utf-8 application_name=it\'s", "public"),
        (PAIRS.removeprefix("host=127.0.0.1") + " dbname={name}", "public"),
    ],
)
async def test_helm_and_the_agent_use_the_same_tables(tools, database, form, schema):
    [plain] = database.values()
    url = urlsplit(plain)
    connection = form.format(password=url.password, port=url.port, name=url.path[1:])
    with psycopg.connect(plain) as db:
        db.execute('CREATE SCHEMA own; CREATE SCHEMA "two words"')

    async def create_tables():
        env = {"HELM_DRIVER": "sql", "HELM_DRIVER_SQL_CONNECTION_STRING": connection}
        run(tools / "helm", "version", env=env)

    storage = SqlStorage(connection, create_tables)
    await storage.put("shop", RECORD)

    assert (await storage.releases(), storage.password) == ([Key("shop", "web")], url.password)
    with psycopg.connect(plain) as db:
        assert db.execute(f"SELECT name FROM {schema}.releases_v1").fetchall() == [("web",)]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (
            "postgresql://u:p@ss%2F@[::1]/a%20b",
            {"password": "p@ss/", "host": "::1", "dbname": "a b"},
        ),
        ("postgres:///db?host=/run/pg&host=other", {"host": "/run/pg", "dbname": "db"}),
        (r"password='a \'b\\' user=", {"password": "a 'b\\", "user": ""}),
    ],
)
def test_text_is_read_as_helms_driver_reads_it(text, settings):
    assert settings.items() <= parse_connection_string(text).items()


@pytest.mark.parametrize("text", ["hunter2", "password='hunter2", "postgres://u:hunter2@h:port/d"])
def test_a_malformed_string_is_refused_and_not_quoted(text):
    with pytest.raises(UserError, match="is not a PostgreSQL connection string") as raised:
        SqlStorage(text, None)
    assert "hunter2" not in str(raised.value)


def test_an_inline_key_becomes_a_private_file(tmp_path):
    file = Path(with_tls_files({"sslkey": "KEY"}, tmp_path)["sslkey"])
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("KEY", 0o600)
