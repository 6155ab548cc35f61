"""The ledger's format, one numbered step after another. A released step is never edited."""


def _count(row: str, sign: str) -> str:
    return f"""
        INSERT INTO spending
        SELECT {row}.day, {row}.agent, {row}.model, {row}.repeat, {sign}1, {sign}{row}.input_tokens,
            {sign}{row}.output_tokens, {sign}{row}.cached_input_tokens, {sign}{row}.cache_write_tokens,
            {sign}coalesce({row}.cost_nano, 0), {sign}({row}.cost_nano IS NULL), {sign}{row}.estimated
        WHERE {row}.outcome != 'running' AND {row}.repeat < 2
        ON CONFLICT DO UPDATE SET
            calls = calls + excluded.calls,
            input_tokens = input_tokens + excluded.input_tokens,
            output_tokens = output_tokens + excluded.output_tokens,
            cached_input_tokens = cached_input_tokens + excluded.cached_input_tokens,
            cache_write_tokens = cache_write_tokens + excluded.cache_write_tokens,
            cost_nano = cost_nano + excluded.cost_nano,
            unpriced_calls = unpriced_calls + excluded.unpriced_calls,
            estimated_calls = estimated_calls + excluded.estimated_calls;
    """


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
        agent TEXT NOT NULL,
        started_at REAL NOT NULL,
        day TEXT NOT NULL,  -- the local date on which it started
        upstream TEXT NOT NULL,
        model TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cached_input_tokens INTEGER NOT NULL,
        cache_write_tokens INTEGER NOT NULL,
        cache_write_1h_tokens INTEGER NOT NULL,
        web_searches INTEGER NOT NULL,
        cost_usd TEXT,
        cost_nano INTEGER,
        cost_source TEXT,
        estimated INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        status INTEGER,
        duration_ms INTEGER,
        held_input_tokens INTEGER NOT NULL,
        held_output_tokens INTEGER NOT NULL,
        held_cost_nano INTEGER NOT NULL,
        shared_id TEXT,
        -- Of the rows that nested runs write for one call: 0 for the one that counts, 1 for one that counts
        -- only toward its own agent's budget, and 2 for the rest.
        repeat INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (run_id, number)
    ) WITHOUT ROWID
    """,
    "CREATE INDEX calls_by_start ON calls (started_at)",
    "CREATE INDEX calls_running ON calls (run_id) WHERE outcome = 'running'",
    "CREATE INDEX calls_shared ON calls (shared_id) WHERE shared_id IS NOT NULL",
    # Sums of settled calls, so that neither a budget nor a report reads the calls. Deleting calls leaves it alone.
    """
    CREATE TABLE spending (
        day TEXT NOT NULL,
        agent TEXT NOT NULL,
        model TEXT NOT NULL,
        repeat INTEGER NOT NULL,
        calls INTEGER NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cached_input_tokens INTEGER NOT NULL,
        cache_write_tokens INTEGER NOT NULL,
        cost_nano INTEGER NOT NULL,
        unpriced_calls INTEGER NOT NULL,
        estimated_calls INTEGER NOT NULL,
        PRIMARY KEY (day, agent, model, repeat)
    ) WITHOUT ROWID
    """,
    """
    CREATE TABLE spans (
        run_id TEXT NOT NULL,
        number INTEGER NOT NULL,
        started_at REAL NOT NULL,
        name TEXT NOT NULL,
        decision TEXT NOT NULL,
        failed INTEGER,
        duration_ms INTEGER,
        PRIMARY KEY (run_id, number)
    ) WITHOUT ROWID
    """,
    f"CREATE TRIGGER call_added AFTER INSERT ON calls BEGIN {_count('new', '+')} END",
    f"CREATE TRIGGER call_changed AFTER UPDATE ON calls BEGIN {_count('old', '-')} {_count('new', '+')} END",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (_RUNS_AND_CALLS,)
