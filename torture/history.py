"""The game that is played, and what its clients saw. Times are in milliseconds."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

Json = Any

PLAYERS = 150
POINTS_MAX = 100
RATE_WINDOW = 3_000
RATE_MAX = 6
DEVICE_PLAYERS_MAX = 2
ROUND = 4_000
ROUNDS = 200
GRACE = 500
LAYOUTS = ("default", "wide", "ranged", "sql", "hot")

EPOCH = datetime.fromtimestamp(0, UTC)


def now() -> int:
    return (datetime.now(UTC) - EPOCH) // timedelta(milliseconds=1)


def instant(time: int) -> str:
    return (EPOCH + timedelta(milliseconds=time)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def configuration(ledger: str, ranker: str, began: int) -> str:
    rounds = ", ".join(
        f'{{ name = "r{n}", start = "{instant(began + n * ROUND)}", end = "{instant(began + (n + 1) * ROUND)}" }}'
        for n in range(ROUNDS)
    )
    return f"""
listen = "127.0.0.1:0"
open_entries = 200
ledger = "{ledger}"
ranker = "{ranker}"

[games.arena]
stats = ["points"]

[games.arena.boards.total]
stat = "points"
operator = "sum"
layouts.wide = {{ sharding = "hash", shards = 4 }}
layouts.ranged = {{ sharding = "range", bounds = [300, 1000] }}
layouts.sql = {{ ranker = "ledger" }}
layouts.hot = {{ hot = 10 }}

[games.arena.boards.record]
stat = "points"
operator = "best"

[games.arena.boards.round]
stat = "points"
operator = "sum"
period = {{ seasons = [{rounds}] }}
grace = "{GRACE}ms"
settle = "auto"
keep = "3s"

[games.arena.rules]
cap = {{ kind = "cap", stat = "points", max = {POINTS_MAX} }}
rate = {{ kind = "rate", window = "{RATE_WINDOW}ms", max = {RATE_MAX} }}
device = {{ kind = "device", window = "1d", max_players = {DEVICE_PLAYERS_MAX}, action = "reject" }}
"""


@dataclass
class Result:
    id: str
    player: str
    device: str
    points: int
    at: int
    first_sent: int
    first_answered: int = 0
    receipts: list[Json] = field(default_factory=list)
    # What the ledger said of it once the faults were over.
    found: Json = None

    def json(self) -> Json:
        stats = {"points": self.points}
        return {"id": self.id, "player": self.player, "device": self.device, "stats": stats, "at": instant(self.at)}


@dataclass
class Read:
    board: str
    round: int | None
    min_seq: int
    page: Json
    # The last entry that any shard can have reached. None where one shard answers, at exactly `as_of_seq`.
    max_seq: int | None = None


@dataclass
class Decision:
    seq: int
    player: str
    bans: bool


@dataclass
class Outage:
    """What one gateway did from the end of a fault until it took a result and its boards were current."""

    fault: str
    seconds: float
    seconds_allowed: float
    # How long each kind of traffic waited, of those that /readyz called ready throughout.
    unannounced: dict[str, float]


@dataclass
class History:
    began: int
    results: list[Result] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    acknowledged_decisions: list[Decision] = field(default_factory=list)
    recorded_decisions: list[Decision] = field(default_factory=list)
    # Every revision of each round, oldest first.
    settlements: dict[int, list[Json]] = field(default_factory=dict)
    promotions: int = 0
    outages: list[Outage] = field(default_factory=list)
    # Answers that no fault excuses.
    surprises: list[str] = field(default_factory=list)
