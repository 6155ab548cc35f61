"""Database clients."""

from __future__ import annotations

from connect.tools.shell.syntax import MANY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.tables import Program

PROGRAMS: dict[str, Program] = {
    "psql pgcli": {
        "safe": "",
        "mutating": "-f|--file",
        "values": "-c --command -d --dbname -h --host -p --port -U --username -f --file -o --output -v -F -P -L",
        "code": "-c --command",
        "writes": {"": "-o --output -L"},
        "handler": "queries.sql",
    },
    "mysql mariadb": {
        "safe": "",
        "mutating": "--pager|--tee",
        "values": "-e --execute --init-command -u --user -h --host -P -D",
        "attached": "-p",
        "code": "-e --execute --init-command",
        "handler": "queries.sql",
    },
    "sqlite3 duckdb": {
        "safe": "",
        "mutating": "-init|-f|-A",
        "single_dash": True,
        "values": "-cmd -c -init -separator",
        "code": "-cmd -c",
        "code_from": 1,
        "handler": "queries.sqlite",
    },
    "clickhouse-client cqlsh sqlcmd snowsql cockroach": {
        "values": "-q -Q --query -e --execute",
        "code": "-q -Q --query -e --execute",
        "handler": "queries.sql",
    },
    "bq": {
        "safe": "ls|show|head",
        "code_from": 1,
        "handler": "queries.sql",
        "destructive": {"deletes a table or dataset": "rm"},
    },
    "mongo mongosh": {"values": "--eval", "code": "--eval", "handler": "queries.mongo"},
    "redis-cli valkey-cli": {
        "values": "-h -p -n -a -u --pattern --user",
        "any_case": True,
        "safe": """
            ping|get|mget|keys|scan|info|ttl|type|exists|dbsize|hget|hgetall|hkeys|lrange|llen|smembers|zrange|xlen,
            config get, client list, $ --scan
        """,
        "mutating": "--eval|--rdb|--pipe",
        "handler": "queries.redis",
        "destructive": {
            "empties or stops the database": "flushall|flushdb|shutdown",
            "deletes keys in bulk": f"del|unlink *{MANY}*",
        },
    },
    "dropdb dropuser pg_dropcluster pg_resetwal": {"destructive": {"drops a database or role": ""}},
    "mysqladmin": {"safe": "ping|status|version $", "destructive": {"drops a database": "** drop"}},
    "pg_restore": {"values": "-d -h -U", "destructive": {"drops what it restores over": "-c|--clean"}},
    "mongorestore": {"destructive": {"drops what it restores over": "--drop"}},
    "pg_dump pg_dumpall": {"safe": "", "values": "-f --file -d -h -U -t -F", "writes": {"": "-f --file"}},
    "pg_isready": {"safe": ""},
}
