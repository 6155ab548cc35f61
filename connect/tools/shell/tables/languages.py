"""Languages, their package managers and their build tools."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from connect.tools.shell.tables import Program

_PUBLISHES = "publishes or withdraws a release, which cannot be undone"
_EMPTIES = "empties the database"

PROGRAMS: dict[str, Program] = {
    "python pypy": {
        "safe": "$ -V !-c",
        "runs": "-m !-c",
        "values": "-c -W -X",
        "code": "-c",
        "handler": "interpreters.interpreter",
        "destructive": {_EMPTIES: "*manage.py flush|reset_db, *manage.py migrate * zero"},
    },
    "node nodejs tsx ts-node": {
        "safe": "$ -v",
        "values": "-e --eval -p --print -r --require",
        "code": "-e --eval -p --print",
        "handler": "interpreters.interpreter",
    },
    "perl ruby": {
        "values": "-e -E -I -r",
        "attached": "-i -M -F",
        "code": "-e -E",
        "writes": {"-i": "0:"},
        "handler": "interpreters.interpreter",
    },
    "php": {
        "safe": "$ -v",
        "values": "-r -d",
        "code": "-r",
        "handler": "interpreters.interpreter",
        "destructive": {_EMPTIES: "artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe"},
    },
    "npm pnpm yarn bun": {
        "values": "--prefix -C --dir --cwd --filter -F --workspace --registry -c --call",
        "runs": "exec|dlx|x",
        "scripts": "-c --call",
        "safe": """
            $ -v, ls|list|view|info|outdated|why|explain|root|prefix|whoami|search, audit $ !--fix,
            config get|list
        """,
        "rehearsal": "--dry-run",
        "destructive": {
            _PUBLISHES: "publish|unpublish, npm publish",
            _EMPTIES: "prisma migrate reset, prisma db push --force-reset",
        },
    },
    "npx bunx pnpx uvx": {
        "runs": "",
        "values": "-p --package --from --with --python -c --call",
        "scripts": "-c --call",
    },
    "pip": {
        "help": True,
        "safe": "list|show|freeze|check|index, config list|get, cache dir|info",
        "mutating": "--log|--python",
    },
    "uv poetry pipenv pdm hatch pipx rye": {
        "help": True,
        "values": "--with --python -p --project --directory --group --extra --package --env-file --from",
        "runs": "run, tool run",
        "safe": "pip list|show|freeze|tree|check, python list|find, tool list, show|list, env info|list",
        "rehearsal": "--dry-run",
        "destructive": {_PUBLISHES: "publish"},
    },
    "conda mamba micromamba": {
        "values": "-n --name -p --prefix",
        "runs": "run",
        "safe": "list|info|search, env list",
        "destructive": {"deletes an environment": "env remove, remove --all"},
    },
    "twine": {"destructive": {_PUBLISHES: "upload"}},
    "cargo": {
        "safe": "version|search|locate-project, $ -V",
        "rehearsal": "--dry-run|-n",
        "destructive": {_PUBLISHES: "publish|yank, +* publish|yank"},
    },
    "rustup": {"safe": "show, toolchain|target|component list"},
    "go": {
        "single_dash": True,
        "values": "-o",
        "safe": "version|env|list|doc, mod graph|why",
        "mutating": "-w|-u|-toolexec|-mod",
        "writes": {"build": "-o"},
    },
    "gofmt": {"safe": "!-w|-cpuprofile", "single_dash": True, "writes": {"-w": "0:/"}},
    "gem bundle": {"runs": "exec", "safe": "list|info|search|outdated", "destructive": {_PUBLISHES: "push|yank"}},
    "rails rake mix sequelize sequelize-cli": {
        "destructive": {_EMPTIES: "** db:drop*|db:reset|db:purge|db:schema:load|ecto.drop|ecto.reset"}
    },
    "flyway liquibase dbmate typeorm": {"destructive": {_EMPTIES: "clean|drop|dropAll|drop-all|schema:drop"}},
    "django-admin": {"destructive": {_EMPTIES: "flush|reset_db"}},
    "alembic": {"destructive": {_EMPTIES: "downgrade base"}},
    "prisma": {"destructive": {_EMPTIES: "migrate reset, db push --force-reset|--accept-data-loss"}},
    "dotnet": {
        "safe": "$ --info|--list-sdks",
        "destructive": {_EMPTIES: "ef database drop", _PUBLISHES: "nuget push|delete"},
    },
    "java javac": {"safe": "$ -version", "single_dash": True},
    "gcc g++ cc clang clang++ rustc": {"values": "-o", "writes": {"": "-o"}},
    # Listed so that `--version` and `--help` are safe.
    "make cmake ninja tsc ruff mypy eslint prettier black deno": {},
}
