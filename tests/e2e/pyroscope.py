"""A stand-in for Pyroscope's POST /ingest on loopback. It refuses what the server's validators
refuse by default, and also ids out of order, as Parca does."""

import gzip
import re
import ssl
import threading
import time
from collections import Counter, defaultdict, namedtuple
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

Upload = namedtuple("Upload", "path service labels query headers types leaves sample_labels")


def varint(raw, at):
    number = shift = 0
    while raw[at] & 0x80:
        number, shift, at = number | (raw[at] & 0x7F) << shift, shift + 7, at + 1
    return number | raw[at] << shift, at + 1


def message(raw):
    fields, at = defaultdict(list), 0
    while at < len(raw):
        key, at = varint(raw, at)
        value, at = varint(raw, at)
        if key & 7:
            value, at = raw[at:at + value], at + value
        fields[key >> 3].append(value)
    return fields


def packed(raw):
    at = 0
    while at < len(raw):
        number, at = varint(raw, at)
        yield number


def read_profile(body):
    """The sample types, the samples of each innermost function, and the samples' label keys."""
    raw = gzip.decompress(body)
    top = message(raw)
    strings = [text.decode() for text in top[6]]
    assert len(raw) <= 2 << 20 and len(top[2]) <= 16000 and strings[0] == ""
    assert -600 < time.time() - top[9][0] / 1e9 < 3600
    types = [strings[message(one)[1][0]] for one in top[1]]
    assert types and "-" not in "".join(types) and top[11]
    mappings, locations, functions = ([message(one) for one in top[field]] for field in (3, 4, 5))
    for table in mappings, locations, functions:
        assert [one[1][0] for one in table] == list(range(1, len(table) + 1))
    leaves, keys = Counter(), set()
    for sample in map(message, top[2]):
        values, stack = list(packed(sample[2][0])), list(packed(sample[1][0]))
        assert len(values) == len(types) and all(0 < one <= len(locations) for one in stack)
        function = functions[message(locations[stack[0] - 1][4][0])[1][0] - 1]
        leaves[strings[function[2][0]]] += values[0]
        keys |= {strings[message(label)[1][0]] for label in sample[3]}
    return types, leaves, keys


def read_upload(target, headers, body):
    parts = urlsplit(target)
    query = dict(parse_qsl(parts.query, strict_parsing=True))
    assert parts.path.endswith("/ingest") and query["format"] == "pprof"
    assert time.time() - 3600 < int(query["from"]) < int(query["until"]) < time.time() + 600
    service, pairs = re.fullmatch(r"([\w./-]+)\{([^{}]*)\}", query["name"], re.ASCII).groups()
    labels = dict(pair.split("=", 1) for pair in pairs.split(",") if pair)
    assert all(re.fullmatch(r"[\w.]+", key, re.ASCII) for key in labels)
    types, leaves, keys = read_profile(body)
    assert len(labels) + len(keys) + 4 <= 30 and not keys & set(labels)
    return Upload(parts.path, service, labels, query, headers, types, leaves, keys)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append(self.path)
        status, text = server.answer(self.path), b"as told\nsecond line"
        if status == 200:
            try:
                server.uploads.append(read_upload(self.path, self.headers, body))
            except Exception as error:
                status, text = 422, repr(error).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", len(text))
            self.end_headers()
            self.wfile.write(text)

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer=lambda path: 200, certificate=None):
    """`answer` gives a request's status, and may take its time."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        server.answer, server.requests, server.uploads = answer, [], []
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
