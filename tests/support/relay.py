"""A TCP relay in front of a test server, with which a test can break or freeze the line to it."""

import socket
import threading
from contextlib import suppress

from tests.support.servers import HOST


class Relay:
    def __init__(self, server):
        self._target = (server.host, server.port)
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._flowing = threading.Event()
        self._flowing.set()
        self.refusing = False
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """End the open connections, as a server that dies does."""
        while self._sockets:
            _end(self._sockets.pop())

    def freeze(self):
        self._flowing.clear()

    def thaw(self):
        self._flowing.set()

    def close(self):
        _end(self._listener)
        self.cut()
        self.thaw()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self.refusing:
                    _end(near)
                    continue
                far = socket.create_connection(self._target)
                self._sockets += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                self._flowing.wait()
                sink.sendall(data)
        _end(sink)


def _end(line):
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
    line.close()
