"""What Connect keeps on this machine."""
