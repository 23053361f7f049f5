"""Submits one result to the game that `scoregate init` writes, and reads the player's rank."""

import http.client
import json
import os
import random
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

GAME = os.environ.get("SCOREGATE_URL", "http://127.0.0.1:8700").rstrip("/") + "/v1/games/arena"
HEADERS = {"Authorization": f"Bearer {os.environ.get('SCOREGATE_KEY', '')}", "Content-Type": "application/json"}


def call(path: str, body: dict[str, Any] | None = None) -> Any:
    """A result counts once however often it is sent, so anything but a refusal is tried again."""
    request = urllib.request.Request(GAME + path, json.dumps(body).encode() if body else None, HEADERS)
    for attempt in range(10):
        pause = random.uniform(0, 0.05 * 2**attempt)
        try:
            with urllib.request.urlopen(request, timeout=40) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code < 500 and error.code not in (408, 429):
                raise RuntimeError(error.read().decode()) from None
            pause += int(error.headers.get("Retry-After", 0))
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(pause)
    raise TimeoutError(f"{GAME} did not take it; keep the result and send it later")


match, player = "m901", "ana"
receipt = call("/results", {"id": f"{match}:{player}", "player": player, "match": match, "stats": {"points": 120}})
if receipt["verdict"] != "accepted" or not receipt["listed"]:
    raise SystemExit(f"not on the board yet: {receipt}")
entry = call(f"/boards/season/players/{urllib.parse.quote(player, safe='')}?min_seq={receipt['seq']}")
print(f"{receipt['verdict']}: {player} is number {entry['rank']} with {entry['score']}")
