"""The supervisor's process. Only the launcher starts it."""

import pickle
import sys

from connect.process.signals import exit_like


def main() -> None:
    with open(int(sys.argv[1]), "rb") as handover:
        plan = pickle.load(handover)
    from connect.run.supervisor import supervise

    exit_like(supervise(plan))


if __name__ == "__main__":
    main()
