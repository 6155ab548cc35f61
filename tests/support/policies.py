"""A policy that uses every key."""

RATES = {
    "inputPerMTok": 3,
    "outputPerMTok": 15,
    "cachedInputPerMTok": 0.3,
    "cacheWritePerMTok": 3.75,
    "cacheWrite1hPerMTok": 6,
}
EVERY_KEY = {
    "maxRuntime": "45m",
    "maxModelCalls": 100,
    "maxCostUsd": 5,
    "maxTotalTokens": 2000000,
    "maxInputTokens": 1500000,
    "maxOutputTokens": 0,
    "maxDailyCostUsd": 20,
    "maxRepeats": 5,
    "budgets": [
        {
            "period": "month",
            "scope": "all",
            "maxModelCalls": 9,
            "maxCostUsd": 200,
            "maxTotalTokens": 8,
            "maxInputTokens": 7,
            "maxOutputTokens": 6,
        }
    ],
    "priceCatalog": True,
    "allowModels": ["claude-*", "gpt-4o*", "modèle"],
    "allowUnmetered": ["/images/*"],
    "onLimit": "block",
    "stopGrace": "1m30s",
    "prices": {
        "gpt-4o": {"inputPerMTok": 2.5, "outputPerMTok": 10},
        "claude-*": {**RATES, "perWebSearch": 0.01, "longContext": {**RATES, "aboveInputTokens": 200000}},
    },
    "tools": {
        "allow": ["read_*"],
        "deny": ["read_secret"],
        "maxCalls": 50,
        "maxDanger": "mutating",
        "grades": {"read_*": "safe"},
        "requireApproval": ["send_*"],
        "approvalTimeout": "2m",
    },
    "upstreams": {"local": {"url": "http://localhost:11434", "kind": "openai", "provider": "groq"}},
}
