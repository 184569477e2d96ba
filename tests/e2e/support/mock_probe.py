"""A stub with the quirks and faults of hardware probes. It stands in front of a real QEMU."""

import contextlib
import dataclasses
import itertools
import os
import re
import select
import socket
import threading

PACKET = re.compile(rb"\$([^#]*)#..", re.DOTALL)


def frame(payload, checksum_error=0):
    return b"$%s#%02x" % (payload, (sum(payload) + checksum_error) % 256)


def run_length_encoded(payload):
    """Counts of 6 and 7 would be spelled # and $."""
    return re.sub(rb"([0-9a-f])\1{8,97}|([0-9a-f])\2{3,5}",
                  lambda run: run[0][:1] + b"*" + bytes([len(run[0]) - 1 + 29]), payload)


@dataclasses.dataclass
class Quirks:
    lacks: tuple = ()  # requests that begin so are not understood
    features: bytes = None  # the reply to qSupported
    run_length: bool = False
    damage_every: int = 0  # replies
    refuse_every: int = 0  # requests
    stall_every: int = 0  # steps, which are reported without being taken
    drops_interrupts: int = 0  # so many, at first
    ignore_first: bool = False
    dribbles: bool = False  # a byte at a time
    console: bytes = b""  # output before the first stop
    answers: object = None  # function(request) -> a reply of its own, or None to ask QEMU
    rewrite: object = None  # function(request, reply, ask) -> reply
    fail_after: int = None  # resumes
    failure: str = None  # "hang", "drop", "noise" or "reply"


class MockProbe:
    def __init__(self, listener, backend_path, quirks):
        self.quirks = quirks
        self.requests = []
        self.breakpoints = set()
        self.listener = listener
        self.backend = socket.socket(socket.AF_UNIX)
        self.backend.connect(backend_path)
        self.pending = self.received = b""
        self.client = None
        self.acknowledges = True
        self.last_reply = b""
        self.replies = itertools.count(1)
        self.arrivals = itertools.count(1)
        self.interrupts = itertools.count()
        self.resumes = 0
        self.failed = False

    def interrupt(self):
        if next(self.interrupts) >= self.quirks.drops_interrupts:
            self.backend.sendall(b"\x03")

    def ask(self, request):
        """QEMU's reply. Meanwhile the client may interrupt the target."""
        self.backend.sendall(frame(request))
        if b"\x03" in self.received:
            self.received = self.received.replace(b"\x03", b"")
            self.interrupt()
        while not (packet := PACKET.search(self.pending)):
            watched = [self.backend, self.client] if request[:1] in b"csv" else [self.backend]
            source = select.select(watched, [], [])[0][0]
            data = source.recv(65536)
            if not data:
                raise ConnectionError
            if source is self.backend:
                self.pending += data
            elif b"\x03" in data:
                self.interrupt()
        self.pending = self.pending[packet.end():]
        self.backend.sendall(b"+")
        return packet[1]

    def send(self, reply):
        quirks = self.quirks
        self.last_reply = run_length_encoded(reply) if quirks.run_length else reply
        damaged = quirks.damage_every and next(self.replies) % quirks.damage_every == 0
        data = frame(self.last_reply, 1 if damaged else 0)
        for part in ([bytes([byte]) for byte in data] if quirks.dribbles else [data]):
            self.client.sendall(part)

    def fail(self):
        self.failed = True
        if self.quirks.failure == "drop":
            raise ConnectionError
        if self.quirks.failure == "noise":
            self.client.sendall(b"HTTP/1.1 400 Bad Request\r\n" * 4000)
        if self.quirks.failure == "reply":
            self.client.sendall(frame(b"what\x1b[2J?"))

    def answer(self, request):
        quirks = self.quirks
        self.requests.append(request)
        if quirks.answers and (reply := quirks.answers(request)) is not None:
            return self.send(reply)
        if request.startswith(quirks.lacks):
            return self.send(b"")
        if request.startswith(b"qSupported") and quirks.features is not None:
            return self.send(quirks.features)
        if request == b"QStartNoAckMode":
            self.acknowledges = False
            return self.send(b"OK")
        if request[:1] in b"Zz":
            (self.breakpoints.add if request[:1] == b"Z" else self.breakpoints.discard)(request[1:])
        if re.match(rb"[cs]$|vCont;", request):
            self.resumes += 1
            if quirks.console and self.resumes == 1:
                self.client.sendall(frame(b"O" + quirks.console.hex().encode()))
            if quirks.stall_every and self.resumes % quirks.stall_every == 0:
                return self.send(b"S05")
        if self.failed or quirks.fail_after is not None and self.resumes >= quirks.fail_after:
            return self.fail()
        reply = self.ask(request)
        return self.send(quirks.rewrite(request, reply, self.ask) if quirks.rewrite else reply)

    def take(self, item):
        if item == b"-":
            return self.client.sendall(frame(self.last_reply))
        arrival = next(self.arrivals)
        if self.quirks.ignore_first and arrival == 1:
            return None
        if self.quirks.refuse_every and arrival % self.quirks.refuse_every == 0:
            return self.client.sendall(b"-")
        if self.acknowledges:
            self.client.sendall(b"+")
        assert item == frame(item[1:-3]), "footfall sent a wrong checksum"
        return self.answer(item[1:-3])

    def serve(self):
        with contextlib.suppress(OSError), self.backend:
            self.client, _ = self.listener.accept()
            self.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self.client:
                while data := self.client.recv(65536):
                    self.received += data
                    while item := re.search(rb"^\+*(-)|(\$[^#]*#..)", self.received, re.DOTALL):
                        self.received = self.received[item.end():]
                        self.take(item[1] or item[2])


@contextlib.contextmanager
def mock_probe(backend_path, host="127.0.0.1", **quirks):
    """Listens on a loopback port, and serves one connection. The QEMU must have been given -S."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        probe = MockProbe(listener, backend_path, Quirks(**quirks))
        probe.port = listener.getsockname()[1]
        probe.address = f"[{host}]:{probe.port}" if ":" in host else f"{host}:{probe.port}"
        thread = threading.Thread(target=probe.serve, daemon=True)
        thread.start()
        yield probe
        listener.shutdown(socket.SHUT_RDWR)
        thread.join(10)


@contextlib.contextmanager
def serial_line(probe):
    """The path of a terminal that leads to the probe. It starts with echo on, as a device does."""
    master, slave = os.openpty()
    done = threading.Event()

    def relay(line):
        with contextlib.suppress(OSError):
            while not done.is_set():
                for source in select.select([master, line], [], [], 0.1)[0]:
                    if source is line:
                        os.write(master, line.recv(65536))
                    else:
                        line.sendall(os.read(master, 65536))

    with socket.create_connection(("127.0.0.1", probe.port)) as line:
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=relay, args=(line,), daemon=True)
        thread.start()
        try:
            yield os.ttyname(slave)
        finally:
            done.set()
            thread.join(10)
            os.close(master)
            os.close(slave)
