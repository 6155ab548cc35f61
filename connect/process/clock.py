import time

# Linux's monotonic clock stands still while the machine sleeps; macOS's does not.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def wall_seconds() -> float:
    """Time as it really passes: through sleep, and whatever the date is set to."""
    return time.clock_gettime(_CLOCK)
