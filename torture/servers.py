"""The processes under test, each on loopback and behind a proxy."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import urlsplit

from .proxy import Proxy

ROOT = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 60


class Stuck(Exception):
    """Something that must happen unaided did not."""


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise Stuck(f"gave up waiting until {what}")
        time.sleep(0.01)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Postgres:
    def __init__(self) -> None:
        # Silenced sessions linger on the server, and no fault here loses what the system has been given.
        command = [str(ROOT / "scripts/postgres"), "max_connections=300", "fsync=off"]
        pipe = subprocess.PIPE
        self._script = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        url = urlsplit(self.ask("database"))
        self.proxy = Proxy(url.port or 0)
        self.url = f"postgres://{url.username}@127.0.0.1:{self.proxy.port}{url.path}"

    def ask(self, request: str) -> str:
        assert self._script.stdin and self._script.stdout
        print(request, file=self._script.stdin, flush=True)
        answer = str(self._script.stdout.readline()).strip()
        if not answer:
            raise Stuck(f"PostgreSQL did not take the request {request}")
        return answer

    def close(self) -> None:
        self.proxy.close()
        self._script.communicate()


class Redis:
    """A sentinel, if its settings are a sentinel's."""

    def __init__(self, folder: Path, settings: Iterable[str], dump: bytes | None) -> None:
        folder.mkdir()
        self._folder, self.dump = folder, folder / "dump.rdb"
        if dump:
            self.dump.write_bytes(dump)
        own = "".join(f"{line}\n" for line in settings)
        self._mode = ["--sentinel"] if own.startswith("sentinel") else ["--save", "", "--repl-diskless-sync-delay", "0"]
        while True:
            self.port = free_port()
            (folder / "redis.conf").write_text(f"bind 127.0.0.1\nport {self.port}\nlogfile log\n{own}")
            if self._launch():
                return

    def start(self, *arguments: str) -> None:
        """Again, on the same port."""
        wait_until("Redis gets its port back", lambda: self._launch(*arguments))

    def _launch(self, *arguments: str) -> bool:
        log = self._folder / "log"
        log.write_text("")
        self._process = subprocess.Popen(["redis-server", "redis.conf", *self._mode, *arguments], cwd=self._folder)
        wait_until(
            "Redis starts",
            lambda: any(sign in log.read_text() for sign in ("Ready to", "+monitor")) or self._process.poll(),
        )
        return self._process.poll() is None

    def is_primary(self) -> bool:
        return self.run("ROLE").startswith("master")

    def is_in_step(self) -> bool:
        return "master_link_status:up" in self.run("INFO", "replication")

    def run(self, *command: str) -> str:
        return subprocess.check_output(["redis-cli", "-p", str(self.port), *command], text=True)

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class Gateway:
    def __init__(self, program: Path, config: Path, log: Path) -> None:
        self._command: list[str | Path] = [program, "serve", "-c", config]
        self._log = log
        self.proxy = Proxy(0)
        self.start()

    def start(self) -> None:
        wait_until("a gateway starts", self._launch)

    def _launch(self) -> bool:
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=subprocess.PIPE, stderr=log, text=True, env={})
        assert self.process.stdout
        with self.process.stdout as output:
            line = output.readline()
        if not line:
            self.process.wait()
            return False
        self.proxy.target = int(line.rsplit(":", 1)[1])
        return True

    def close(self) -> None:
        self.proxy.close()
        with contextlib.suppress(OSError):
            self.process.kill()
        self.process.wait()
