"""Starting a command, and ending everything that it started."""
