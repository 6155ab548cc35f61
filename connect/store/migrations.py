"""The ledger's format, one numbered step after another. A released step is never edited."""

_RUNS_AND_CALLS = (
    """
    CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        agent TEXT NOT NULL,
        started_at REAL NOT NULL,
        record TEXT NOT NULL
    )
    """,
    "CREATE INDEX runs_by_start ON runs (started_at)",
    """
    CREATE TABLE calls (
        run_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        started_at REAL NOT NULL,
        upstream TEXT NOT NULL,
        model TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cached_input_tokens INTEGER NOT NULL,
        cache_write_tokens INTEGER NOT NULL,
        cache_write_1h_tokens INTEGER NOT NULL,
        web_searches INTEGER NOT NULL,
        cost_usd TEXT,
        estimated INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        status INTEGER,
        duration_ms INTEGER,
        PRIMARY KEY (run_id, number)
    ) WITHOUT ROWID
    """,
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (_RUNS_AND_CALLS,)
