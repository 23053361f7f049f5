"""The three ways to run Redis, and what can befall each."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random

from .proxy import Ambush, Proxy
from .servers import Redis, free_port, wait_until

# A fault may return how many seconds service has to come back, where that is less than usual.
Fault = Callable[[], float | None]
REDIRECTED_SECONDS = 5


class Ranker:
    url: str

    def __init__(self, stack: ExitStack, folder: Path, random: Random, let_results_in: Callable[[], None]) -> None:
        self._stack, self._folder, self._random, self._let_results_in = stack, folder, random, let_results_in
        self._started = 0
        self.proxies: list[Proxy] = []
        self._set_up()

    def _set_up(self) -> None:
        raise NotImplementedError

    def _primaries(self) -> list[Redis]:
        raise NotImplementedError

    def faults(self) -> list[Fault]:
        return [self.flush, self.delete_key]

    def flush(self) -> None:
        self._random.choice(self._primaries()).run("FLUSHALL")

    def delete_key(self) -> None:
        kind = self._random.choice(["*:ranks*", "*:index*", "*:position", "*:generations"])

        def delete() -> bool:
            redis = self._random.choice(self._primaries())
            keys = sorted(redis.run("KEYS", kind).split())
            return bool(keys) and redis.run("DEL", self._random.choice(keys)).strip() == "1"

        wait_until("a key is deleted", delete)

    def _new_redis(self, *settings: str, dump: bytes | None = None) -> Redis:
        self._started += 1
        return self._stack.enter_context(closing(Redis(self._folder / f"redis-{self._started}", settings, dump)))

    def _new_replica(self, primary: Redis) -> Redis:
        replica = self._new_redis(f"replicaof 127.0.0.1 {primary.port}")
        wait_until("the replica has synchronised", replica.is_in_step)
        return replica


class Single(Ranker):
    """One server, behind a proxy that stands for its name."""

    def _set_up(self) -> None:
        self._redis = self._new_redis()
        self._proxy = self._stack.enter_context(closing(Proxy(self._redis.port)))
        self._demoted: Redis | None = None
        self.proxies, self.url = [self._proxy], f"redis://127.0.0.1:{self._proxy.port}"

    def _primaries(self) -> list[Redis]:
        return [self._redis]

    def faults(self) -> list[Fault]:
        own: list[Fault] = [self.restore_old_dump, self.fail_over, self.demote, self.cut_after_script]
        return [*super().faults(), *own, self._proxy.silence]

    def restore_old_dump(self) -> None:
        self._redis.run("SAVE")
        dump = self._redis.dump.read_bytes()
        self._let_results_in()
        self._switch_to(self._new_redis(dump=dump)).close()

    def fail_over(self) -> None:
        replica = self._new_replica(self._redis)
        replica.run("REPLICAOF", "NO", "ONE")
        self._let_results_in()
        self._switch_to(replica).close()

    def demote(self) -> float:
        """The old primary keeps its connections, and answers READONLY."""
        replica = self._new_replica(self._redis)
        wait_until("a failover begins", lambda: self._redis.run("FAILOVER").strip() == "OK")
        wait_until("the replica is promoted", replica.is_primary)
        if self._demoted:
            self._demoted.close()
        self._demoted = self._switch_to(replica)
        # Or it would be the one that a later FAILOVER chooses.
        self._demoted.run("REPLICAOF", "127.0.0.1", "0")
        return REDIRECTED_SECONDS

    def cut_after_script(self) -> None:
        ambush = self._proxy.ambush = Ambush(b":ranks", b"$", threading.Event())
        wait_until("a reply is cut off", ambush.sprung.is_set)

    def _switch_to(self, redis: Redis) -> Redis:
        old, self._redis, self._proxy.target = self._redis, redis, redis.port
        return old


class Sentinels(Ranker):
    """A primary and its replica, watched by three sentinels."""

    def _set_up(self) -> None:
        self._primary = self._new_redis()
        self._replica = self._new_replica(self._primary)
        watch = [f"monitor main 127.0.0.1 {self._primary.port} 2", "down-after-milliseconds main 1000"]
        watch += ["failover-timeout main 2000"]
        self._sentinels = [self._new_redis(*(f"sentinel {line}" for line in watch)) for _ in range(3)]
        self.url = f"redis+sentinel://{','.join(f'127.0.0.1:{each.port}' for each in self._sentinels)}/main"

    def _primaries(self) -> list[Redis]:
        return [each for each in (self._primary, self._replica) if each.is_primary()]

    def faults(self) -> list[Fault]:
        return [self.kill_primary, self.restart_sentinel, *super().faults()]

    def kill_primary(self) -> None:
        wait_until("the sentinels are prepared", self._are_prepared)
        old = self._primary
        old.close()
        wait_until("the sentinels name the replica", lambda: self._named() == {self._replica.port})
        self._primary, self._replica = self._replica, old
        old.start("--replicaof", "127.0.0.1", str(self._primary.port))

    def restart_sentinel(self) -> None:
        sentinel = self._random.choice(self._sentinels)
        sentinel.close()
        self._primaries()[0].run("CLIENT", "KILL", "TYPE", "normal")
        self._let_results_in()
        sentinel.start()

    def _named(self) -> set[int]:
        answers = (each.run("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main") for each in self._sentinels)
        return {int(answer.split()[1]) for answer in answers}

    def _are_prepared(self) -> bool:
        # A busy machine can make the sentinels fail over unasked.
        if self._named() == {self._replica.port}:
            self._primary, self._replica = self._replica, self._primary
        return self._replica.is_in_step() and all(
            each.run("SENTINEL", "CKQUORUM", "main").startswith("OK 3")
            and "\nflags\nslave\n" in each.run("SENTINEL", "REPLICAS", "main")
            for each in self._sentinels
        )


class Cluster(Ranker):
    """Three primaries, each with a replica."""

    def _set_up(self) -> None:
        settings = ["cluster-enabled yes", "cluster-node-timeout 1000", "cluster-replica-validity-factor 0"]
        # Until a replica has had a write or a ping, the others do not count on it.
        settings += ["repl-ping-replica-period 1"]
        self._nodes = [self._new_redis(*settings, f"cluster-port {free_port()}") for _ in range(6)]
        hosts = [f"127.0.0.1:{node.port}" for node in self._nodes]
        self._nodes[0].run("--cluster", "create", *hosts, "--cluster-replicas", "1", "--cluster-yes")
        wait_until("the cluster is whole", self._is_whole)
        self.url = f"redis+cluster://{','.join(hosts)}"

    def _primaries(self) -> list[Redis]:
        return [node for node in self._nodes if node.is_primary()]

    def faults(self) -> list[Fault]:
        return [self.kill_primary, self.demote, *super().faults()]

    def kill_primary(self) -> None:
        replica = self._some_replica()
        port = int(replica.run("ROLE").split()[2])
        primary = next(node for node in self._nodes if node.port == port)
        primary.close()
        wait_until("its replica is promoted", replica.is_primary)
        primary.start()
        wait_until("it is back as a replica", lambda: not primary.is_primary())

    def demote(self) -> None:
        replica = self._some_replica()
        replica.run("CLUSTER", "FAILOVER")
        wait_until("the replica is promoted", replica.is_primary)

    def _some_replica(self) -> Redis:
        wait_until("the cluster is whole", self._is_whole)
        return self._random.choice([node for node in self._nodes if not node.is_primary()])

    def _is_whole(self) -> bool:
        views = (node.run("CLUSTER", "NODES") for node in self._nodes)
        return sum(node.is_in_step() for node in self._nodes) == 3 and all(
            view.count("slave") == 3 and "fail" not in view and "disconnected" not in view for view in views
        )


RANKERS: dict[str, type[Ranker]] = {"single": Single, "sentinel": Sentinels, "cluster": Cluster}
