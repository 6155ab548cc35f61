"""A gate's session, with the test as its client, its server, its clock and its approver."""

import json

from connect.core.errors import StoreError
from connect.core.tools import ToolPolicy
from mcp_gate.journal import Journal
from mcp_gate.judge import Wiring
from mcp_gate.session import Session
from tests.support.gate import line
from tests.support.scripted_server import TOOLS


class StandInApprover:
    def __init__(self):
        self.asked, self.withdrawn, self._answers = [], [], []

    def ask(self, request, answer):
        self.asked.append(request)
        self._answers.append(answer)

    def withdraw(self, request):
        self.withdrawn.append(request)

    def answer(self, answer, place=-1):
        self._answers[place](answer)


class Rig:
    def __init__(self, approver=None, **rules):
        self.to_server, self.to_client, self.warnings, self.audit = [], [], [], []
        self.approver, self.now, self.disk_full = approver, 1000.0, False
        wiring = Wiring(
            self.to_server.append, self.to_client.append, self.warnings.append, lambda: self.now, lambda now: now()
        )
        self.session = Session(ToolPolicy(**rules), wiring, Journal(self._write, self.warnings.append, {}), approver)

    def client(self, *lines):
        for each in lines:
            self.session.from_client(each)
        return self

    def server(self, *lines):
        for each in lines:
            self.session.from_server(each)
        self.session.catch_up()
        return self

    def answer(self, **result):
        """As the server, to the last request that it got."""
        return self.server(line(id=self.request["id"], result=result))

    def list_tools(self, tools=TOOLS, **result):
        self.client(line(id="list", method="tools/list")).answer(tools=tools, **result)
        return self.reply["result"]

    def wait(self, seconds):
        self.now += seconds
        self.session.judge.tick(self.now)

    @property
    def request(self):
        return json.loads(self.to_server[-1])

    @property
    def reply(self):
        return json.loads(self.to_client[-1])

    @property
    def ran(self):
        return [each["id"] for each in map(json.loads, self.to_server) if each.get("method") == "tools/call"]

    def _write(self, entry):
        if self.disk_full:
            raise StoreError("The disk is full.")
        self.audit.append(entry)
