"""Holds a stream open for each URL on standard input, and at SIGTERM prints how many events came.

It only counts, since it shares its cores with the gateway that is being measured.
"""

import resource
import selectors
import signal
import socket
import sys
from urllib.parse import urlsplit


def main() -> None:
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    streams, events = selectors.DefaultSelector(), 0
    for url in map(urlsplit, sys.stdin.read().split()):
        stream = socket.create_connection((url.hostname, url.port or 80))
        stream.sendall(f"GET {url.path}?{url.query} HTTP/1.1\r\nHost: {url.netloc}\r\n\r\n".encode())
        events += stream.recv(65536).count(b"data: ")
        streams.register(stream, selectors.EVENT_READ, stream)
    try:
        while True:
            for ready, _ in streams.select():
                events += ready.data.recv(65536).count(b"data: ")
    except KeyboardInterrupt:
        print(events)


main()
