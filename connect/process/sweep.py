"""Kills what a killed gate had started: the processes that carry its marker, and their descendants."""

import sys

from connect.process.tree import Tree, reap_children

if __name__ == "__main__":
    Tree(reap_children, (sys.argv[1], sys.argv[2])).end(grace=0)
