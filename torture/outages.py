"""Times how long each gateway takes to serve again after a fault, and what it said of itself meanwhile."""

import http.client
import threading
import time
from contextlib import closing

from .clients import Client
from .history import History, Outage

SAMPLE_EVERY_SECONDS = 0.2


class Watcher:
    """One gateway's own client, and its load balancer."""

    def __init__(self, port: int, history: History, seed: str) -> None:
        self._client = Client([port], history, seed)
        self._port, self._history = port, history

    def close(self) -> None:
        self._client.close()

    def wait_for_service(self, fault: str, allowed: float) -> None:
        began, is_back = time.monotonic(), threading.Event()
        unready = {"submissions": threading.Event(), "reads": threading.Event()}
        samplers = [threading.Thread(target=self._sample, args=(*each, is_back)) for each in unready.items()]
        for sampler in samplers:
            sampler.start()
        try:
            self._client.submit()
            submitted = time.monotonic()
            for board in ("total", "record"):
                self._client.call("GET", f"/boards/{board}/players/p0", expected=(200, 404))
            read = time.monotonic()
            for board in ("total", "record"):
                self._client.read_board(board, None, self._client.last_seq())
            current = time.monotonic()
        finally:
            is_back.set()
            for sampler in samplers:
                sampler.join()
        spans = {"submissions": submitted - began, "reads": read - submitted}
        unannounced = {traffic: seconds for traffic, seconds in spans.items() if not unready[traffic].is_set()}
        self._history.outages.append(Outage(fault, current - began, allowed, unannounced))

    def _sample(self, traffic: str, unready: threading.Event, is_back: threading.Event) -> None:
        while not is_back.wait(SAMPLE_EVERY_SECONDS):
            with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=3)) as connection:
                try:
                    connection.request("GET", f"/readyz?for={traffic}")
                    is_ready = connection.getresponse().status == 200
                except (OSError, http.client.HTTPException):
                    is_ready = False
            if not is_ready:
                unready.set()
