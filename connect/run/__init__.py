"""One supervised run: its launch, its embedded proxy and its summary."""
