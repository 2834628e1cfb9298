"""A real PostgreSQL on loopback, with the user and the database that the deployment's has."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from curriculum_pipeline_tests.deploy.rendering import lacking
from curriculum_pipeline_tests.services import free_port, program, wait_until

NOBODY, ROOTS_PROGRAMS = 65534, "/var/cache/curriculum-pipeline/services/bin"


class Postgres:
    def __init__(self):
        server = shutil.which("postgres", path=ROOTS_PROGRAMS) or program("postgres")
        self._server = Path(server or lacking("PostgreSQL, from scripts/setup_services.sh")).resolve()
        self._folder = Path(tempfile.mkdtemp(prefix="postgres"))
        self.port, self.password = str(free_port()), secrets.token_hex(16)
        self.environment = {
            "DAGSTER_PG_HOST": "127.0.0.1",
            "DAGSTER_PG_PORT": self.port,
            "DAGSTER_PG_PASSWORD": self.password,
        }

    def __enter__(self):
        programs, data, options = self._server.parent, self._folder / "data", {"cwd": self._folder}
        if os.geteuid() == 0:  # It refuses to run as root.
            os.chown(self._folder, NOBODY, NOBODY)
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        (secret := self._folder / "password").write_text(self.password)
        flags = ["--username=dagster", f"--pwfile={secret}", "--auth=scram-sha-256", "--no-sync", "--encoding=UTF8"]
        subprocess.run([programs / "initdb", data, *flags], stdout=subprocess.DEVNULL, check=True, **options)
        flags = ["-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", "", "-F"]
        self._process = subprocess.Popen([programs / "postgres", *flags], stderr=subprocess.DEVNULL, **options)
        create = [programs / "createdb", "-h", "127.0.0.1", "-p", self.port, "-U", "dagster", "dagster"]
        wait_until(
            lambda: not subprocess.run(create, env={"PGPASSWORD": self.password}, capture_output=True).returncode
        )
        return self

    def __exit__(self, *_):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()
        shutil.rmtree(self._folder)
