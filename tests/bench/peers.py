"""The tools that Connect is compared with, installed on first use under `.cache/peers/`."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import CHECKOUT, BenchError

INSTALL_TIMEOUT = 900


@dataclass(frozen=True)
class Peer:
    title: str
    package: str
    version: str

    @property
    def directory(self):
        return CHECKOUT / ".cache" / "peers" / f"{self.title.lower()}-{self.version}"

    def install(self):
        # Written last, so an interrupted install starts again.
        finished = self.directory / ".installed"
        if finished.exists():
            return
        print(f"Installing {self.title} {self.version}", file=sys.stderr)
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir(parents=True)
        (self.directory.parent / ".gitignore").write_text("*\n")
        for command in self.install_commands():
            try:
                subprocess.run(command, cwd=self.directory, stdout=sys.stderr, check=True, timeout=INSTALL_TIMEOUT)
            except (OSError, subprocess.SubprocessError) as error:
                raise BenchError(f"cannot install {self.title} ({error}); --peers leaves it out") from error
        finished.touch()


class NpmPeer(Peer):
    def install_commands(self):
        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        return [["npm", "install", "--prefix", self.directory, *flags, f"{self.package}@{self.version}"]]

    def command(self, script):
        return ["node", self.directory / "node_modules" / self.package / script]

    def describe(self):
        node = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True)
        return f"{self.title} {self.version} on Node {node.stdout.strip().removeprefix('v')}"


class PyPIPeer(Peer):
    def install_commands(self):
        uv = Path(sys.executable).with_name("uv")
        python = self.directory / "bin" / "python"
        requirement = f"{self.package}=={self.version}"
        # --no-config keeps this project's own uv settings out of the peer's environment.
        flags = ["--quiet", "--no-config"]
        return [
            [uv, "venv", *flags, "--python", sys.executable, self.directory],
            [uv, "pip", "install", *flags, "--compile-bytecode", "--python", python, requirement],
        ]

    def command(self, script):
        return [self.directory / "bin" / script]

    def describe(self):
        return f"{self.title} {self.version}"


CATALOG = {
    "portkey": NpmPeer("Portkey", "@portkey-ai/gateway", "1.15.2"),
    "litellm": PyPIPeer("LiteLLM", "litellm[proxy]", "1.108.22"),
    "mcp-firewall": PyPIPeer("mcp-firewall", "mcp-firewall", "0.1.0"),
    "fastmcp": PyPIPeer("FastMCP", "fastmcp", "4.2.12"),
}
