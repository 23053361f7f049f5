"""Two gateways on one PostgreSQL and one ranker, and what can befall them."""

import signal
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random

from .clients import ID_PREFIX, TIMEOUT_SECONDS
from .history import History, configuration
from .proxy import Ambush, Proxy
from .rankers import RANKERS, REDIRECTED_SECONDS, Fault
from .servers import Gateway, Postgres, Stuck, wait_until

# PostgreSQL's ReadyForQuery outside a transaction, which follows a commit.
COMMITTED = b"Z\0\0\0\5I"
STANDBY_SECONDS = 2


class Site:
    def __init__(self, stack: ExitStack, program: Path, folder: Path, history: History, seed: int, ranker: str) -> None:
        self._history, self._random = history, Random(seed)
        self._postgres = stack.enter_context(closing(Postgres()))
        self._ranker = RANKERS[ranker](stack, folder, self._random, self.let_results_in)
        config = folder / "scoregate.toml"
        config.write_text(configuration(self._postgres.url, self._ranker.url, history.began))
        self.gateways = [
            stack.enter_context(closing(Gateway(program, config, folder / f"gateway-{n}.log"))) for n in (1, 2)
        ]

    def faults(self, count: int | None, ranker_only: bool) -> list[Fault]:
        """Every kind before any is repeated, and with no count each once."""
        others: list[Fault] = [
            self.kill_gateway,
            self.stop_gateway,
            self.freeze_gateway,
            self.crash_postgres,
            self.silence_postgres,
            self.lead_to_standby,
            self.promote_replica,
            self.cut_connections,
            self.cut_after_commit,
            self.cut_receipt,
        ]
        kinds = self._ranker.faults() + ([] if ranker_only else others)
        count = len(kinds) if count is None else count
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

    def silence_postgres(self) -> None:
        self._postgres.proxy.silence()

    def lead_to_standby(self) -> float:
        proxy = self._postgres.proxy
        primary, proxy.target = proxy.target, int(self._postgres.ask("standby"))
        proxy.cut()
        time.sleep(STANDBY_SECONDS)
        proxy.target = primary
        return REDIRECTED_SECONDS

    def promote_replica(self) -> None:
        self._postgres.ask("standby")
        self._postgres.ask("sync")
        self.let_results_in()
        self._postgres.proxy.target = int(self._postgres.ask("failover"))

    def cut_connections(self) -> None:
        proxies = [self._postgres.proxy, *self._ranker.proxies, *(gateway.proxy for gateway in self.gateways)]
        for proxy in self._random.sample(proxies, self._random.randint(1, len(proxies))):
            proxy.cut()

    def cut_after_commit(self) -> None:
        self._ambush(self._postgres.proxy, ID_PREFIX.encode(), COMMITTED)

    def cut_receipt(self) -> None:
        self._ambush(self._random.choice(self.gateways).proxy, ID_PREFIX.encode(), b"HTTP/1.1 200")

    def _ambush(self, proxy: Proxy, request: bytes, reply: bytes) -> None:
        ambush = proxy.ambush = Ambush(request, reply, threading.Event())
        wait_until("a reply is cut off", lambda: ambush.sprung.is_set() or self._history.surprises)
