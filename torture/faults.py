"""Two gateways on one PostgreSQL and one Redis, and what can befall them."""

import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random

from .clients import ID_PREFIX, TIMEOUT_SECONDS
from .history import History, configuration
from .proxy import Ambush, Proxy
from .servers import Gateway, Postgres, Redis, Stuck, wait_until

# PostgreSQL's ReadyForQuery outside a transaction, which follows a commit.
COMMITTED = b"Z\0\0\0\5I"


class Site:
    def __init__(self, stack: ExitStack, program: Path, folder: Path, history: History, seed: int) -> None:
        self._stack, self._folder, self._history = stack, folder, history
        self._random = Random(seed)
        self._servers_started = 0
        self._postgres = stack.enter_context(closing(Postgres()))
        self._redis = self._new_redis()
        self._to_redis = stack.enter_context(closing(Proxy(self._redis.port)))
        config = folder / "scoregate.toml"
        config.write_text(configuration(self._postgres.url, f"redis://127.0.0.1:{self._to_redis.port}", history.began))
        self.gateways = [
            stack.enter_context(closing(Gateway(program, config, folder / f"gateway-{n}.log"))) for n in (1, 2)
        ]

    def faults(self, count: int) -> list[Callable[[], None]]:
        """Every kind before any is repeated."""
        kinds = [
            self.kill_gateway,
            self.stop_gateway,
            self.freeze_gateway,
            self.crash_postgres,
            self.flush_redis,
            self.delete_key,
            self.restore_old_dump,
            self.fail_over,
            self.cut_connections,
            self.cut_after_commit,
            self.cut_receipt,
            self.cut_after_script,
        ]
        return [fault for _ in range(0, count, len(kinds)) for fault in self._random.sample(kinds, len(kinds))][:count]

    def let_results_in(self) -> None:
        goal = len(self._history.results) + self._random.randint(20, 150)
        wait_until(
            "more results are acknowledged", lambda: len(self._history.results) > goal or self._history.surprises
        )

    def kill_gateway(self) -> None:
        gateway = self._random.choice(self.gateways)
        gateway.process.kill()
        gateway.process.wait()
        gateway.start()

    def stop_gateway(self) -> None:
        gateway = self._random.choice(self.gateways)
        gateway.process.terminate()
        wait_until("a gateway drains", lambda: gateway.process.poll() is not None)
        if gateway.process.returncode != 0:
            raise Stuck(f"a gateway that was asked to stop ended with {gateway.process.returncode}")
        gateway.start()

    def freeze_gateway(self) -> None:
        process = self._random.choice(self.gateways).process
        process.send_signal(signal.SIGSTOP)
        time.sleep(self._random.uniform(0.1, 2 * TIMEOUT_SECONDS))
        process.send_signal(signal.SIGCONT)

    def crash_postgres(self) -> None:
        self._postgres.ask("crash")
        self._postgres.ask("start")

    def flush_redis(self) -> None:
        self._redis.run("FLUSHALL")

    def delete_key(self) -> None:
        kind = self._random.choice(["*:ranks*", "*:index*", "*:position", "*:generations"])
        wait_until(
            "a key is deleted",
            lambda: (
                (keys := sorted(self._redis.run("KEYS", kind).split()))
                and self._redis.run("DEL", self._random.choice(keys)).strip() == "1"
            ),
        )

    def restore_old_dump(self) -> None:
        self._redis.run("SAVE")
        dump = self._redis.dump.read_bytes()
        self.let_results_in()
        self._switch_to(self._new_redis(dump))

    def fail_over(self) -> None:
        replica = self._new_redis()
        replica.run("REPLICAOF", "127.0.0.1", str(self._redis.port))
        wait_until("the replica has synchronised", lambda: "master_link_status:up" in replica.run("INFO"))
        replica.run("REPLICAOF", "NO", "ONE")
        self.let_results_in()
        self._switch_to(replica)

    def cut_connections(self) -> None:
        proxies = [self._postgres.proxy, self._to_redis, *(gateway.proxy for gateway in self.gateways)]
        for proxy in self._random.sample(proxies, self._random.randint(1, len(proxies))):
            proxy.cut()

    def cut_after_commit(self) -> None:
        self._ambush(self._postgres.proxy, ID_PREFIX.encode(), COMMITTED)

    def cut_receipt(self) -> None:
        self._ambush(self._random.choice(self.gateways).proxy, ID_PREFIX.encode(), b"HTTP/1.1 200")

    def cut_after_script(self) -> None:
        self._ambush(self._to_redis, b":ranks", b"$")

    def _ambush(self, proxy: Proxy, request: bytes, reply: bytes) -> None:
        ambush = proxy.ambush = Ambush(request, reply, threading.Event())
        wait_until("a reply is cut off", lambda: ambush.sprung.is_set() or self._history.surprises)

    def _new_redis(self, dump: bytes | None = None) -> Redis:
        self._servers_started += 1
        return self._stack.enter_context(closing(Redis(self._folder / f"redis-{self._servers_started}", dump)))

    def _switch_to(self, redis: Redis) -> None:
        self._redis.close()
        self._redis, self._to_redis.target = redis, redis.port
