"""Runs clients against two gateways while faults strike, and checks what the clients saw."""

import argparse
import shutil
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from .bugs import BUGS, build
from .checker import check
from .clients import Client
from .faults import Site
from .history import History, now
from .outages import Watcher
from .rankers import RANKERS
from .servers import Stuck

ROLES: list[Callable[[Client], None]] = [*[Client.submit] * 6, Client.read, Client.read, Client.review, Client.promote]
SHOWN = 5
RECOVERY_SECONDS = 15
FAILURES = ("lost", "doubled", "wrong", "outlasting")


def play(program: Path, folder: Path, seed: int, ranker: str, faults: int | None, counts: Counter[str]) -> History:
    history, over = History(now()), threading.Event()

    def repeat(role: Callable[[Client], None], client: Client) -> None:
        try:
            while not over.is_set():
                role(client)
        except Stuck as error:
            history.surprises.append(str(error))

    with ExitStack() as stack:
        site = Site(stack, program, folder, history, seed, ranker)
        ports = [gateway.proxy.port for gateway in site.gateways]
        clients = [stack.enter_context(closing(Client(ports, history, f"{seed}-{n}"))) for n in range(len(ROLES))]
        threads = [threading.Thread(target=repeat, args=pair, daemon=True) for pair in zip(ROLES, clients, strict=True)]
        watchers = [stack.enter_context(closing(Watcher(port, history, f"{seed}-{port}"))) for port in ports]
        watching = stack.enter_context(ThreadPoolExecutor(len(watchers)))
        stack.callback(over.set)
        for thread in threads:
            thread.start()
        for fault in site.faults(faults, ranker_only=faults is None and ranker != "single"):
            site.let_results_in()
            if not history.surprises:
                allowed = fault() or RECOVERY_SECONDS
                for back in [watching.submit(each.wait_for_service, fault.__name__, allowed) for each in watchers]:
                    back.result()
                counts["faults"] += 1
        site.let_results_in()
        over.set()
        for thread in threads:
            thread.join()
        # With a client gone, the history lacks a result that may have counted, so nothing more can be checked.
        if any("diverged" not in surprise for surprise in history.surprises):
            raise Stuck(history.surprises[0])
        stack.enter_context(closing(Client(ports, history, str(seed)))).gather()
    return history


def run(program: Path, seed: int, faults: int | None) -> Counter[str]:
    ranker = list(RANKERS)[(seed - 1) % len(RANKERS)]
    folder = Path(tempfile.mkdtemp(prefix="scoregate-torture-"))
    counts, longest = Counter[str](), ""
    try:
        history = play(program, folder, seed, ranker, faults, counts)
        violations = list(check(history))
        counts.update(results=len(history.results), reads=len(history.reads), promotions=history.promotions)
        counts.update(decisions=len(history.recorded_decisions), revisions=sum(map(len, history.settlements.values())))
        if worst := max(history.outages, key=lambda outage: outage.seconds, default=None):
            longest = f"; longest outage {worst.seconds:.1f} s, after {worst.fault}"
    except Stuck as error:
        violations = [("wrong", str(error))]
    for log in folder.glob("*.log"):
        alarms = (alarm for alarm in ("panicked", "entries are lost") if alarm in log.read_text())
        violations += [("wrong", f'{log.name} says "{alarm}"') for alarm in alarms]
    counts.update(kind for kind, _ in violations)
    print(f"seed {seed}, {ranker}: {summary(counts)}{longest}", flush=True)
    for kind, detail in violations[:SHOWN]:
        print(f"  {kind}: {detail}")
    if violations:
        print(f"  the logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return counts


def summary(counts: Counter[str]) -> str:
    names = ("faults", "results", "reads", "decisions", "promotions", "revisions", *FAILURES)
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/torture", description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="how many runs, on each ranker in turn (default: 3)")
    parser.add_argument("--seed", type=int, default=1, help="the first run's seed (default: 1)")
    parser.add_argument("--faults", type=int, help="in each run (default: each kind once in three runs)")
    parser.add_argument("--jobs", type=int, default=1, help="how many runs go at once (default: 1)")
    parser.add_argument("--plant", choices=BUGS, help="run a copy of the source with this bug, which should fail")
    parser.add_argument("--program", type=Path, help="run this build of scoregate, and build none")
    args = parser.parse_args()
    program = args.program or build(args.plant)
    with ProcessPoolExecutor(args.jobs) as runs:
        seeds = range(args.seed, args.seed + args.seeds)
        counts = sum(runs.map(partial(run, program, faults=args.faults), seeds), Counter[str]())
    print(f"In all: {summary(counts)}")
    return 1 if any(counts[kind] for kind in FAILURES) else 0


if __name__ == "__main__":
    sys.exit(main())
