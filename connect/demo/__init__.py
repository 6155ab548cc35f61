"""A runaway agent and a stand-in provider, for `connect demo`."""
