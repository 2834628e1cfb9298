"""A real Ray cluster on this machine."""

import os
import secrets
import shutil
import subprocess
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

RAY = Path(sysconfig.get_path("scripts"), "ray")
ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_USAGE_STATS_ENABLED": "0",
}
SMALL = ["--object-store-memory=80000000", "--memory=4000000000", "--block"]
# Ray would otherwise take a minute to give a silent node up.
SETTINGS = '{"health_check_period_ms": 1000, "health_check_initial_delay_ms": 1000}'


class RayNodes:
    def __init__(self, port):
        self.port, self.address, self._nodes = port, f"127.0.0.2:{port}", []
        self._folder = tempfile.mkdtemp(prefix="ray")  # A socket's path must be short.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self._nodes:
            self.kill(node)
        shutil.rmtree(self._folder, ignore_errors=True)

    def start_head(self):
        flags = [f"--port={self.port}", f"--temp-dir={self._folder}", f"--system-config={SETTINGS}", "--num-cpus=0"]
        # Without this file a head asks the clouds' metadata services where it runs, even with statistics off.
        Path(self._folder, "ray_bootstrap_config.yaml").write_text("{}")
        command = [RAY, "start", "--head", "--include-dashboard=false", "--disable-usage-stats", *flags]
        return self._start(command, {"HOME": self._folder})

    def start_node(self, prefix, home):
        command = [*prefix, RAY, "start", f"--address={self.address}", "--num-cpus=1"]
        return self._start(command, {"CURRICULUM_HOME": str(home)})

    def kill(self, node):
        with suppress(psutil.NoSuchProcess):
            for process in [node, *node.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        node.wait()

    def _start(self, command, environment):
        environment = os.environ | environment | {"PYTHONUNBUFFERED": "1"}
        # Each has a loopback address of its own. Ray would swap 127.0.0.1 for the machine's outward one.
        address = f"--node-ip-address=127.0.0.{2 + len(self._nodes)}"
        node = psutil.Popen(
            [*command, *SMALL, address], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self._nodes.append(node)
        printed = []
        while "Ray runtime started" not in (line := node.stdout.readline()):
            assert line, "".join(printed)
            printed.append(line)
        return node
