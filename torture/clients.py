"""Match servers, readers, a reviewer and an engineer. Each retries, on either gateway, until it is answered."""

import http.client
import json
import time
from random import Random

from .history import GRACE, LAYOUTS, PLAYERS, POINTS_MAX, ROUND, Decision, History, Json, Read, Result, now
from .servers import PATIENCE_SECONDS, Stuck

# Shorter than some freezes, so that a retry can overtake its first attempt.
TIMEOUT_SECONDS = 1.5
# A promotion makes a diff, which begins again if its caller hangs up.
DIFF_SECONDS = 15
ID_PREFIX = "result-"


class Client:
    def __init__(self, ports: list[int], history: History, seed: str) -> None:
        self.random = Random(seed)
        self.history = history
        self.timeout = TIMEOUT_SECONDS
        self._name = seed
        self._connections = [http.client.HTTPConnection("127.0.0.1", port) for port in ports]
        self._own: list[Result] = []
        self._banned: list[str] = []
        # A player is banned once at most, so an attempt that lands late cannot be taken for another.
        self._never_banned = [f"p{n}" for n in Random(seed).sample(range(PLAYERS), PLAYERS)]

    def call(self, method: str, path: str, body: Json = None, expected: tuple[int, ...] = (200,)) -> Json:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            connection = self.random.choice(self._connections)
            connection.timeout = self.timeout
            try:
                connection.request(
                    method, f"/v1/games/arena{path}", None if body is None else json.dumps(body).encode()
                )
                response = connection.getresponse()
                answer = json.loads(response.read())
            except (OSError, http.client.HTTPException):
                connection.close()
            else:
                if response.status in expected:
                    return answer
                if response.status != 503:
                    raise Stuck(f"{method} {path} answered {answer}")
            time.sleep(0.02)
        raise Stuck(f"{method} {path} was never answered")

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    def last_seq(self) -> int:
        return max((result.receipts[0]["seq"] for result in self.history.results[-20:]), default=1)

    def _new_result(self, number: int) -> Result:
        # The square crowds results onto a few players, who then meet the rate rule on both gateways at once.
        player = int(self.random.random() ** 2 * PLAYERS)
        device = f"shared-{self.random.randrange(40)}" if self.random.random() < 0.1 else f"own-{player}"
        points = self.random.randint(1, POINTS_MAX + 2)
        at = max(self.history.began, now() - self.random.randrange(2 * GRACE))
        return Result(f"{ID_PREFIX}{self._name}-{number}", f"p{player}", device, points, at, now())

    def submit(self) -> None:
        new = [self._new_result(len(self._own) + n) for n in range(self.random.choice([1, 1, 1, 5]))]
        sent = new + self.random.sample(self._own, 1 if self._own and self.random.random() < 0.1 else 0)
        if len(sent) == 1:
            receipts = [self.call("POST", "/results", sent[0].json())]
        else:
            receipts = self.call("POST", "/batches", {"results": [result.json() for result in sent]})["receipts"]
        for result, receipt in zip(sent, receipts, strict=True):
            if "error" in receipt:
                raise Stuck(f"{result.id} was refused: {receipt}")
            result.first_answered = result.first_answered or now()
            result.receipts.append(receipt)
        self._own += new
        self.history.results.extend(new)
        time.sleep(0.02)

    def read_board(self, board: str, round: int | None, min_seq: int) -> Read:
        period = "" if round is None else f"&period=r{round}"
        page = self.call("GET", f"/boards/{board}/top?limit=1000&min_seq={min_seq}{period}")
        return Read(board, round, min_seq, page)

    def read(self) -> None:
        board = self.random.choice(["total", "record", "round"])
        round = max(0, (now() - self.history.began) // ROUND - self.random.choice([0, 0, 1, 3]))
        read = self.read_board(board, round if board == "round" else None, self.last_seq())
        if board != "record":
            # A result sent afterwards comes later in the log than anything that the page can show.
            self.submit()
            read.max_seq = self._own[-1].receipts[0]["seq"]
        self.history.reads.append(read)
        time.sleep(0.03)

    def review(self) -> None:
        bans = bool(self._never_banned) and (len(self._banned) < 5 or self.random.random() < 0.5)
        if bans or self._banned:
            player = self._never_banned.pop() if bans else self._banned.pop(0)
            answer = self.call("POST", f"/players/{player}/{'ban' if bans else 'unban'}", {}, (200, 404))
            if "seq" in answer:
                self.history.acknowledged_decisions.append(Decision(answer["seq"], player, bans))
                self._banned += [player] if bans else []
        time.sleep(0.3)

    def promote(self, layout: str | None = None) -> None:
        self.timeout = max(self.timeout, DIFF_SECONDS)
        path = f"/boards/total/layouts/{layout or self.random.choice(LAYOUTS)}/promote"
        answer = self.call("POST", path, {}, (200, 409))
        self.history.promotions += "seq" in answer
        report = answer.get("report") or {}
        if report.get("verdict") == "diverged":
            self.history.surprises.append(f"a diff of exact layouts diverged: {report['causes']}")
        time.sleep(0.3)

    def gather(self) -> None:
        """With the faults and the other clients over, asks for everything that the checker needs."""
        history = self.history
        self.timeout = PATIENCE_SECONDS
        for result in history.results:
            result.found = self.call("GET", f"/results/{result.id}", None, (200, 404))
        for layout in LAYOUTS:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not self._is_live(layout):
                if time.monotonic() > deadline:
                    raise Stuck(f"{layout} was never promoted")
                self.promote(layout)
            head = self._trail()[0]["seq"]
            history.reads += [self.read_board(board, None, head) for board in ("total", "record")]
        for round in range((now() - history.began - GRACE) // ROUND):
            settled = self.call("POST", "/boards/round/settle", {"period": f"r{round}"})
            path = f"/boards/round/settlement?period=r{round}&limit=1000&revision="
            history.settlements[round] = [self.call("GET", f"{path}{n + 1}") for n in range(settled["revision"])]
            history.reads.append(self.read_board("round", round, settled["seq"]))
        history.recorded_decisions = [
            Decision(action["seq"], action["player"], action["summary"] == "banned")
            for action in self._trail()
            if action["summary"] in ("banned", "unbanned")
        ]

    def _is_live(self, layout: str) -> bool:
        promotions = [action["summary"] for action in self._trail() if action["summary"].startswith("promoted")]
        return bool(promotions[0].split()[1] == layout) if promotions else layout == "default"

    def _trail(self) -> list[Json]:
        actions: list[Json] = []
        while True:
            before = f"&before={actions[-1]['seq']}" if actions else ""
            page = self.call("GET", f"/decisions?limit=1000{before}")["decisions"]
            if not page:
                return actions
            actions += page
