import json
import subprocess
import uuid

from tests.support.command import python

# In a process of its own, since a tree ends every child of the process that holds it.
WITHOUT_A_SUBREAPER = """
    import json, os, subprocess, sys
    import psutil
    from connect.process.tree import Tree, reap_children

    def orphan(value):
        line = "trap '' TERM; sleep 100 >/dev/null 2>&1 & echo $!"
        environment = {**os.environ, "MARKER": value}
        pid = subprocess.check_output(["sh", "-c", line], env=environment, start_new_session=True)
        return psutil.Process(int(pid))

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    marked, other = orphan(sys.argv[1]), orphan(sys.argv[1] + "-other")
    try:
        while {marked.name(), other.name()} != {"sleep"}:
            pass
        tree = Tree(reap_children, ("MARKER", sys.argv[1]))
        seen = {"adopted": marked.ppid() == os.getpid(), "named": tree.names() == [f"sleep ({marked.pid})"]}
        seen["survivors"] = tree.end(0.05)
        print(json.dumps({**seen, "marked": alive(marked), "other": alive(other)}))
    finally:
        other.kill()
"""


def test_without_a_subreaper_orphans_are_found_by_their_marker_and_others_are_spared():
    output = subprocess.check_output([*python(WITHOUT_A_SUBREAPER), uuid.uuid4().hex], timeout=60)
    assert json.loads(output) == {"adopted": False, "named": True, "survivors": [], "marked": False, "other": True}
