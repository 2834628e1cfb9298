"""Real servers on loopback, for the tests and the fault drills."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
import uuid
from pathlib import Path

PROGRAMS = Path(os.environ.get("CURRICULUM_TEST_SERVICES") or Path.home() / ".cache/curriculum-pipeline/services")


def program(name):
    """From `scripts/setup_services.sh`, or else from the path."""
    return shutil.which(name, path=PROGRAMS / "bin") or shutil.which(name)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return result


class Minio:
    def __init__(self, folder):
        self.folder, self.port, self.process = Path(folder), free_port(), None
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": f"key{uuid.uuid4().hex[:12]}",
            "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        settings = {
            "MINIO_ROOT_USER": self.environment["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.environment["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        command = [program("minio"), "server", self.folder, "--address", f"127.0.0.1:{self.port}", "--quiet"]
        self.process = subprocess.Popen(
            command, env=os.environ | settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_until(self._is_ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def new_bucket(self):
        """Its `s3://` address."""
        import boto3

        endpoint, key, secret, region, _ = self.environment.values()
        client = boto3.client("s3", region, endpoint_url=endpoint, aws_access_key_id=key, aws_secret_access_key=secret)
        client.create_bucket(Bucket=(name := f"test-{uuid.uuid4().hex[:8]}"))
        return f"s3://{name}"

    def _is_ready(self):
        try:
            with urllib.request.urlopen(f"{self.environment['AWS_ENDPOINT_URL']}/minio/health/cluster", timeout=2):
                return True
        except OSError:
            return False


class PrivateDisk:
    """A small disk in memory over a folder, which only the commands that start with `prefix` see there."""

    def __init__(self, folder, megabytes):
        script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo ready && cat'
        self._holder = subprocess.Popen(
            ["unshare", "-rm", "sh", "-c", script, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self._holder.stdout.readline() == b"ready\n"
        self.prefix = ["nsenter", "-t", str(self._holder.pid), "-U", "-m", "--preserve-credentials"]
        self.path = Path(f"/proc/{self._holder.pid}/root{folder}")  # The same disk, from outside.

    @staticmethod
    def is_possible():
        return bool(shutil.which("unshare")) and not subprocess.run(["unshare", "-rm", "true"]).returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()
