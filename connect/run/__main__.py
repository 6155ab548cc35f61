"""The supervisor's process. Only the launcher starts it."""

from connect.process.handover import take_over
from connect.process.signals import exit_like


def main() -> None:
    plan = take_over()
    from connect.run.supervisor import supervise

    exit_like(supervise(plan))


if __name__ == "__main__":
    main()
