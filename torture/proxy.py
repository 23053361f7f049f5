"""A loopback TCP proxy that cuts or silences connections on demand."""

import contextlib
import socket
import threading
from dataclasses import dataclass


@dataclass
class Ambush:
    """Cuts the first connection on which `request` goes up, as `reply` is about to come down."""

    request: bytes
    reply: bytes
    sprung: threading.Event


class Link:
    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client = client
        self.server = server
        self.ambush: Ambush | None = None
        # Nothing passes, not even the news that the other end has closed.
        self.is_silent = False

    def cut(self) -> None:
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    def __init__(self, target: int) -> None:
        self.target = target
        self.ambush: Ambush | None = None
        self._links: set[Link] = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        for link in list(self._links):
            link.cut()

    def silence(self) -> None:
        """New connections work."""
        for link in list(self._links):
            link.is_silent = True

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = Link(client, server)
            self._links.add(link)
            replies = threading.Thread(target=self._carry_replies, args=(link,), daemon=True)
            replies.start()
            with contextlib.suppress(OSError):
                while data := client.recv(1 << 16):
                    ambush = self.ambush
                    if ambush and ambush.request in data:
                        link.ambush = ambush
                    if not link.is_silent:
                        server.sendall(data)
            if not link.is_silent:
                link.cut()
            replies.join()
            self._links.discard(link)

    def _carry_replies(self, link: Link) -> None:
        with contextlib.suppress(OSError):
            while data := link.server.recv(1 << 16):
                ambush = link.ambush
                if link.is_silent:
                    continue
                if ambush and ambush is self.ambush and ambush.reply in data:
                    self.ambush = None
                    ambush.sprung.set()
                    break
                link.client.sendall(data)
        if not link.is_silent:
            link.cut()
