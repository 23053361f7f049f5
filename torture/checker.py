"""Replays the clients' history in log order, by the documented rules, and says where the gateways differ."""

import hashlib
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from .history import (
    DEVICE_PLAYERS_MAX,
    GRACE,
    POINTS_MAX,
    RATE_MAX,
    RATE_WINDOW,
    ROUND,
    Decision,
    History,
    Json,
    Read,
    Result,
    instant,
)

Kind = Literal["lost", "doubled", "wrong", "outlasting"]
Violation = tuple[Kind, str]
Table = tuple[str, int | None]
# A score, and when it was achieved. None for a player who is not listed.
Standing = tuple[int, str] | None
END = 1 << 62
# A gateway needs 2 s to see that results are stuck, and 3.5 s for a Redis that is silent.
UNANNOUNCED_SECONDS_MAX = 5


def check(history: History) -> Iterator[Violation]:
    results = sorted(history.results, key=seq_of)
    yield from (("wrong", surprise) for surprise in history.surprises)
    yield from check_receipts(results)
    yield from check_verdicts(results)
    yield from check_lateness(history)
    yield from check_decisions(history)
    yield from check_outages(history)
    fold = Fold(history)
    for read in history.reads:
        yield from check_read(fold, read)
    for round, revisions in history.settlements.items():
        yield from check_settlement(fold, round, revisions)


def seq_of(result: Result) -> int:
    return int(result.receipts[0]["seq"])


def check_receipts(results: list[Result]) -> Iterator[Violation]:
    for result in results:
        first, *later = result.receipts
        if "seq" not in result.found:
            yield "lost", f"{result.id} was acknowledged as entry {first['seq']}, and the ledger does not have it"
        elif any(answer["seq"] != first["seq"] for answer in [*later, result.found]):
            yield "doubled", f"{result.id} is at more than one entry"
        elif any(not again["duplicate"] or again["verdict"] != first["verdict"] for again in later):
            yield "doubled", f"{result.id} was judged again when it was sent again"
    for seq, count in Counter(map(seq_of, results)).items():
        if count > 1:
            yield "lost", f"{count} results were acknowledged as entry {seq}"


def check_verdicts(results: list[Result]) -> Iterator[Violation]:
    """Each verdict must be the one that a single gateway, taking the log in order, would give."""
    times: dict[str, list[int]] = defaultdict(list)
    seats: dict[str, dict[str, bool]] = defaultdict(dict)
    for result in results:
        seated = seats[result.device]
        seated.setdefault(result.player, False)
        ahead = sum(list(seated.values())[: list(seated).index(result.player)])
        near = [at for at in times[result.player] if abs(at - result.at) < RATE_WINDOW] + [result.at]
        fullest = max(sum(start <= at < start + RATE_WINDOW for at in near) for start in near if start <= result.at)
        rejected = result.points > POINTS_MAX or ahead >= DEVICE_PLAYERS_MAX
        expected = "rejected" if rejected else "held" if fullest > RATE_MAX else "accepted"
        verdict = result.receipts[0]["verdict"]
        if verdict != expected:
            yield "wrong", f"{result.id} was {verdict}, and should have been {expected}"
        if verdict != "rejected":
            times[result.player].append(result.at)
            seated[result.player] = True


def check_lateness(history: History) -> Iterator[Violation]:
    for result in history.results:
        closes = result.at - (result.at - history.began) % ROUND + ROUND + GRACE
        is_late = bool(result.receipts[0]["late"])
        if result.first_answered < closes if is_late else result.first_sent > closes:
            yield "wrong", f"{result.id} is {'late' if is_late else 'in time'}, which its clock rules out"


def check_decisions(history: History) -> Iterator[Violation]:
    for asked in history.acknowledged_decisions:
        recorded = (done for done in history.recorded_decisions if done.seq <= asked.seq)
        if not any((done.player, done.bans) == (asked.player, asked.bans) for done in recorded):
            yield "lost", f"{asked} was acknowledged, and is not in the audit trail"


def check_outages(history: History) -> Iterator[Violation]:
    for outage in history.outages:
        if outage.seconds > outage.seconds_allowed:
            yield "outlasting", f"a gateway served again only {outage.seconds:.1f} s after {outage.fault}"
        for traffic, seconds in outage.unannounced.items():
            if seconds > UNANNOUNCED_SECONDS_MAX:
                yield "wrong", f"after {outage.fault}, /readyz was 200 while {traffic} failed for {seconds:.1f} s"


class Fold:
    """Every standing that each player has had in each table, with the entry from which it held."""

    def __init__(self, history: History) -> None:
        self.tables: dict[Table, dict[str, list[tuple[int, Standing]]]] = defaultdict(dict)
        events: list[tuple[int, Result | Decision]] = [(done.seq, done) for done in history.recorded_decisions]
        events += [(seq_of(result), result) for result in history.results]
        own: dict[str, dict[Table, tuple[int, str]]] = defaultdict(dict)
        banned: dict[str, bool] = {}
        for seq, event in sorted(events, key=lambda pair: pair[0]):
            standings = own[event.player]
            if isinstance(event, Decision):
                banned[event.player] = event.bans
            elif event.receipts[0]["verdict"] == "accepted":
                new = (event.points, instant(event.at))
                best = standings.get(("record", None), new)
                standings["record", None] = min(best, new, key=lambda standing: (-standing[0], standing[1]))
                summed: list[Table] = [("total", None), ("round", (event.at - history.began) // ROUND)]
                for table in summed[: 1 if event.receipts[0]["late"] else 2]:
                    score, achieved_at = standings.get(table, (0, ""))
                    standings[table] = (score + new[0], max(achieved_at, new[1]))
            for table, standing in standings.items():
                steps = self.tables[table].setdefault(event.player, [(0, None)])
                steps.append((seq, None if banned.get(event.player) else standing))

    def differences(self, table: Table, page: Json, first: int, last: int) -> Iterator[str]:
        """What is wrong with a whole table whose rows are each of some entry from `first` to `last`."""
        entries = page["entries"]
        shown = {entry["player"]: (entry["score"], entry["achieved_at"]) for entry in entries}
        order = [(-entry["score"], entry["achieved_at"], entry["player"]) for entry in entries]
        if [entry["rank"] for entry in entries] != list(range(1, page["total"] + 1)) or len(shown) != len(entries):
            yield "its ranks are not one to each player"
        if order != sorted(order):
            yield "it is out of order"
        for player in {*shown, *self.tables[table]}:
            steps = self.tables[table].get(player, [(0, None)])
            start, end = (bisect_right(steps, seq, key=lambda step: step[0]) for seq in (first, last))
            true = [standing for _, standing in steps[start - 1 : end]]
            if shown.get(player) not in true:
                yield f"it has {player} at {shown.get(player)}, not {true[0]}"


def check_read(fold: Fold, read: Read) -> Iterator[Violation]:
    as_of = read.page["as_of_seq"]
    if as_of < read.min_seq:
        yield "wrong", f"a read of {read.board} with min_seq {read.min_seq} is as of {as_of}"
    for difference in fold.differences((read.board, read.round), read.page, as_of, read.max_seq or as_of):
        yield "wrong", f"a read of {read.board} {read.round} as of {as_of}: {difference}"


def check_settlement(fold: Fold, round: int, revisions: list[Json]) -> Iterator[Violation]:
    for page in revisions:
        # The last was asked for after everything else, so it must be the table for good.
        for seq in {page["as_of_seq"], END if page is revisions[-1] else page["as_of_seq"]}:
            for difference in fold.differences(("round", round), page, seq, seq):
                yield "wrong", f"revision {page['revision']} of round {round}: {difference}"
        lines = (f"\t{e['rank']}\t{e['player_number']}\t{e['score']}\t{e['achieved_at']}\n" for e in page["entries"])
        if hashlib.sha256("".join(lines).encode()).hexdigest() != page["checksum"]:
            yield "wrong", f"revision {page['revision']} of round {round} does not match its checksum"
    if any(earlier["checksum"] == later["checksum"] for earlier, later in pairwise(revisions)):
        yield "doubled", f"round {round} was settled twice with the same table"
