"""`--save-flows` and `--inspect`. A plain run imports none of this."""
