"""Runs clients against two gateways while faults strike, and checks what the clients saw."""

import argparse
import shutil
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from .bugs import BUGS, build
from .checker import check
from .clients import Client
from .faults import Site
from .history import History, now
from .servers import Stuck

ROLES: list[Callable[[Client], None]] = [*[Client.submit] * 6, Client.read, Client.read, Client.review, Client.promote]
SHOWN = 5


def play(program: Path, folder: Path, seed: int, faults: int, counts: Counter[str]) -> History:
    history, over = History(now()), threading.Event()

    def repeat(role: Callable[[Client], None], client: Client) -> None:
        try:
            while not over.is_set():
                role(client)
        except Stuck as error:
            history.surprises.append(str(error))

    with ExitStack() as stack:
        site = Site(stack, program, folder, history, seed)
        ports = [gateway.proxy.port for gateway in site.gateways]
        clients = [stack.enter_context(closing(Client(ports, history, f"{seed}-{n}"))) for n in range(len(ROLES))]
        threads = [threading.Thread(target=repeat, args=pair, daemon=True) for pair in zip(ROLES, clients, strict=True)]
        stack.callback(over.set)
        for thread in threads:
            thread.start()
        for fault in site.faults(faults):
            site.let_results_in()
            if not history.surprises:
                fault()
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


def run(program: Path, seed: int, faults: int) -> Counter[str]:
    folder = Path(tempfile.mkdtemp(prefix="scoregate-torture-"))
    counts = Counter[str]()
    try:
        history = play(program, folder, seed, faults, counts)
        violations = list(check(history))
        counts.update(results=len(history.results), reads=len(history.reads), promotions=history.promotions)
        counts.update(decisions=len(history.recorded_decisions), revisions=sum(map(len, history.settlements.values())))
    except Stuck as error:
        violations = [("wrong", str(error))]
    violations += [
        ("wrong", f"{log.name} has a panic") for log in folder.glob("*.log") if "panicked" in log.read_text()
    ]
    counts.update(kind for kind, _ in violations)
    print(f"seed {seed}: {summary(counts)}", flush=True)
    for kind, detail in violations[:SHOWN]:
        print(f"  {kind}: {detail}")
    if violations:
        print(f"  the logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return counts


def summary(counts: Counter[str]) -> str:
    names = ("faults", "results", "reads", "decisions", "promotions", "revisions", "lost", "doubled", "wrong")
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


def main() -> int:
    parser = argparse.ArgumentParser("scripts/torture", description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="how many runs (default: 1)")
    parser.add_argument("--seed", type=int, default=1, help="the first run's seed (default: 1)")
    parser.add_argument("--faults", type=int, default=25, help="in each run (default: 25)")
    parser.add_argument("--plant", choices=BUGS, help="run a copy of the source with this bug, which should fail")
    parser.add_argument("--program", type=Path, help="run this build of scoregate, and build none")
    args = parser.parse_args()
    program = args.program or build(args.plant)
    counts = sum((run(program, args.seed + n, args.faults) for n in range(args.seeds)), Counter[str]())
    print(f"In all: {summary(counts)}")
    return 1 if counts["lost"] or counts["doubled"] or counts["wrong"] else 0


sys.exit(main())
