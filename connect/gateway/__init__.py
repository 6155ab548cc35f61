"""What the addons know: providers' wire formats, refusals and the state of one run."""
