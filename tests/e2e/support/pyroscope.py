"""A stand-in for Grafana Pyroscope that refuses and drops what the real server does by default.

The rules are those of its pkg/validation and pkg/distributor. Where versions differ, the stricter.
"""

import base64
import contextlib
import gzip
import http.server
import json
import re
import ssl
import threading
import time
import uuid
from dataclasses import dataclass

PATH = "/push.v1.PusherService/Push"
PROFILE_SIZE_LIMIT = 4 << 20
BURST_LIMIT = 2 << 20
SAMPLE_LIMIT = 16000
DEPTH_LIMIT = 1000  # the server does not refuse deeper stacks, but cuts them without a mark


class Refusal(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refusal(message)


def varint(data, at):
    number = shift = 0
    while data[at] & 0x80:
        number |= (data[at] & 0x7f) << shift
        shift, at = shift + 7, at + 1
    return number | data[at] << shift, at + 1


def varints(data):
    at = 0
    while at < len(data):
        number, at = varint(data, at)
        yield number


def fields(data):
    """{field number: [values]} of a protocol buffer."""
    found, at = {}, 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        found.setdefault(tag >> 3, []).append(value)
    return found


@dataclass
class Profile:
    id: str
    labels: dict
    gzipped: bytes
    size: int
    records: int
    count: int
    start: int  # ns since 1970
    duration: int


def check_labels(pairs):
    labels = {pair["name"]: pair["value"] for pair in pairs}
    require(len(labels) == len(pairs), "duplicate label name")
    require(len(labels) <= 30, "too many labels")
    require(re.fullmatch(r"[a-zA-Z_:][\w:]*", labels.get("__name__", "")), "invalid metric name")
    require(labels.get("service_name"), "service name is not provided")
    for name, value in labels.items():
        require(re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name, re.ASCII), "invalid label name")
        require(len(value.encode()) <= 2048, "label value too long")
    return labels


def check_profile(labels, raw):
    require(set(raw) == {"rawProfile", "ID"}, "unknown field")
    gzipped = base64.b64decode(raw["rawProfile"], validate=True)
    data = gzip.decompress(gzipped)
    require(len(data) <= PROFILE_SIZE_LIMIT, "profile exceeds the size limit")
    profile = fields(data)
    strings = [string.decode() for string in profile[6]]
    require(strings[0] == "", "string 0 should be empty")
    types = [strings[fields(kind)[1][0]] for kind in profile[1]]
    require(not any("-" in name for name in types), "sample type contains -")
    require(11 in profile, "no period type, which is part of the profile's type")
    require(all(1 in fields(row) for row in profile[4] + profile[5]), "an id is 0")
    require(len(profile[2]) <= SAMPLE_LIMIT, "profile exceeds the samples count limit")
    count = 0
    for sample in map(fields, profile[2]):
        values = list(varints(sample[2][0]))
        require(len(values) == len(types), "sample value length mismatch")
        require(len(list(varints(sample[1][0]))) <= DEPTH_LIMIT, "the stack would be cut")
        count += values[0]
    start = profile[9][0]
    require(-3600 < start / 1e9 - time.time() < 600, "outside of the ingestion window")
    return Profile(str(uuid.UUID(raw["ID"])), labels, gzipped, len(data), len(profile[2]), count,
                   start, profile.get(10, [0])[0])


def check_request(body):
    profiles = [check_profile(check_labels(series["labels"]), raw)
                for series in json.loads(body.decode())["series"] for raw in series["samples"]]
    require(sum(profile.size for profile in profiles) <= BURST_LIMIT, "over the rate limit's burst")
    return profiles


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append((time.monotonic(), self.headers))
        server.may_answer.wait()
        status = server.statuses.pop(0) if server.statuses else server.usual_status
        if status != 200:  # like a careless proxy, it quotes the credentials
            return self.answer(status, f"no: {self.headers['Authorization']}", Location="/moved")
        try:
            require(self.path == PATH, "wrong path")
            require(self.headers["Content-Type"] == "application/json", "wrong content type")
            server.keep(check_request(body))
        except (Refusal, KeyError, IndexError, ValueError, OSError) as refusal:
            server.refusals.append(repr(refusal))
            return self.answer(400, json.dumps({"code": "invalid_argument",
                                                "message": repr(refusal)}))
        self.answer(200, "{}")


class Pyroscope(http.server.ThreadingHTTPServer):
    """Answers with `statuses` in turn, then with `usual_status`; not until `may_answer` is set."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.requests, self.profiles, self.refusals, self.statuses = [], [], [], []
        self.usual_status = 200
        self.may_answer = threading.Event()
        self.may_answer.set()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def handle_error(self, request, client_address):
        """A client that gives up is no fault of the server's."""

    def keep(self, profiles):
        """Of a series' profiles in one millisecond, the server keeps one and answers 200."""
        for profile in profiles:
            if not any(kept.labels == profile.labels and
                       kept.start // 10**6 == profile.start // 10**6 for kept in self.profiles):
                self.profiles.append(profile)

    def count(self):
        return sum(profile.count for profile in self.profiles)


@contextlib.contextmanager
def serving(certificate=None):
    with Pyroscope(certificate) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.may_answer.set()
            server.shutdown()
    assert server.refusals == []
