"""Policy, prices, budgets and records. Standard library only, and no I/O."""
