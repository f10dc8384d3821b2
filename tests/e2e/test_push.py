"""`record --push`, against a stand-in on loopback."""

import re
import signal
import socket
import threading
from base64 import b64encode
from collections import Counter
from pathlib import Path

import pytest
from harness import TOOL, need, report, run
from live import read_until
from pyroscope import serving
from recording import JIT, OUT, perf_is_allowed, started, wait_until

HOT = [JIT, "dump", "add", "hot", "spin"]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def push(url, *words, **options):
    return run(TOOL, "record", "--push", url, *words, **options)


def counts(text):
    """How many were pushed and dropped."""
    return tuple(map(int, re.search(r"pushed (\d+) .* and dropped (\d+)", text).groups()))


def test_each_period_arrives_once():
    labels = ["--label", "region=eu west&1=é", "--label", "k8s.pod=a-1"]
    with serving() as server:
        done = push(f"{server.url}/prefix/", "--every", "200ms", *labels, *HOT, 600)
    assert counts(done.stderr) == (len(server.requests), 0) and len(server.uploads) >= 2
    for upload in server.uploads:
        assert (upload.path, upload.service) == ("/prefix/ingest", "plain_jit")
        assert upload.labels == {"region": "eu west&1=é", "k8s.pod": "a-1"}
        assert (upload.types, upload.sample_labels) == (["samples", "cpu"], {"process", "tier"})
        assert "Authorization" not in upload.headers
    pushed, rows = sum((upload.leaves for upload in server.uploads), Counter()), report(OUT)
    assert pushed.total() == sum(row.self for row in rows)
    assert pushed["hot"] == sum(row.self for row in rows if row.name == "hot") > 0


@pytest.mark.parametrize("options, kind", [
    (["--wall"], "wall"), (["-e", "page-faults"], "page_faults")])
def test_the_kind_of_profile(options, kind):
    if kind == "page_faults" and not perf_is_allowed():
        pytest.skip("this machine forbids perf_event_open")
    with serving() as server:
        push(f"{server.url}/ingest", "--label", "service_name=my app", *options, *HOT, 100)
    [upload] = server.uploads
    assert (upload.path, upload.service, upload.types[1]) == ("/ingest", "my_app", kind)
    assert upload.labels == {"service_name": "my app"}


def test_a_large_profile_is_split():
    """Each of these names takes 200 KB once it is escaped."""
    steps = [word for i in range(12) for word in ("add", f"f{i}" + "\1" * 50000, "spin", 30)]
    with serving() as server:
        done = push(server.url, JIT, "dump", *steps)
    assert counts(done.stderr) == (1, 0) and len(server.uploads) == len(server.requests) > 1
    pushed = sum(upload.leaves.total() for upload in server.uploads)
    assert f"{pushed} samples in" in done.stderr


def test_tls_and_credentials():
    run(need("openssl"), *"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(),
        *"-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca.pem".split())
    Path("server.pem").write_text(Path("key").read_text() + Path("ca.pem").read_text())
    Path("secret").write_text("s3cret-token\n")
    trust = {"SSL_CERT_FILE": "ca.pem"}
    program = ["sh", "-c", f"env; {' '.join(map(str, HOT))} 100"]
    with serving(certificate="server.pem") as server:
        refused = push(server.url, *program, env={"JITSCOPE_PUSH_AUTH": "me:s3cret"})
        assert "SSL_CERT_FILE" in refused.stderr and counts(refused.stderr) == (0, 1)
        assert server.requests == []
        basic = push(server.url, *program, env={**trust, "JITSCOPE_PUSH_AUTH": "me:s3cret:",
                                                "JITSCOPE_PUSH_TENANT": "team-a"})
        assert b"s3cret" not in (OUT / "perf.data").read_bytes()
        assert "s3cret" not in basic.stdout + basic.stderr + refused.stderr
        push(server.url, *program, env={**trust, "JITSCOPE_PUSH_AUTH_FILE": "secret"})
    first, second = (upload.headers for upload in server.uploads)
    assert first["Authorization"] == f"Basic {b64encode(b'me:s3cret:').decode()}"
    assert (first["X-Scope-OrgID"], second["Authorization"]) == ("team-a", "Bearer s3cret-token")


@pytest.mark.parametrize("status, tries", [(503, 2), (429, 2), (401, 1), (422, 1), (307, 1)])
def test_only_passing_trouble_is_tried_again(status, tries):
    answers = [status]
    with serving(lambda path: answers.pop() if answers else 200) as server:
        done = push(server.url, *HOT, 100)
    assert len(server.requests) == tries and counts(done.stderr) == (tries - 1, 2 - tries)
    assert (f"answered {status}: as told" in done.stderr) == (tries == 1)


def test_a_dead_server_costs_no_recording():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = push(f"http://127.0.0.1:{unused.getsockname()[1]}", *HOT, 100)
    assert counts(done.stderr) == (0, 1) and report(OUT)[0].name == "hot"


def test_a_hung_server_fills_a_bounded_queue():
    released = threading.Event()
    with serving(lambda path: released.wait(120) and 200) as server:
        words = ["--push", server.url, "--every", "100ms", "--keep", 2, *HOT, 0]
        with started(TOOL, "record", *words) as tool:
            try:
                assert "(1 dropped so far)" in read_until(tool.stderr, "was not pushed")
                read_until(tool.stderr, "queue was full")
                [helper] = [pid for pid in children(tool.pid) if children(pid)]
                assert len(children(helper)) <= 8
            finally:
                released.set()
            wait_until(lambda: server.uploads)
            tool.send_signal(signal.SIGTERM)
            rest = tool.stderr.read()
    assert min(counts(rest)) > 0


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


URL = "http://127.0.0.1:1"  # never reached, since each of these is refused first


@pytest.mark.parametrize("words, hint", [
    (["--label", "a=b"], "--push"),
    (["--push", "file:///tmp/x"], "http://"),
    (["--push", "https://me:pw@127.0.0.1"], "JITSCOPE_PUSH_AUTH"),
    (["--push", f"{URL}/ingest?name=x"], "no query"),
    *((["--push", URL, "--label", label], hint) for label, hint in [
        ("a-b=c", "KEY=VALUE"), ("1a=c", "KEY=VALUE"), ("a", "KEY=VALUE"), ("a=", "not empty"),
        ("a=b,c=d", "comma"), ("a=b\nc", "text"), ("__name__=x", "another"), ("tier=x", "another"),
        ("a=" + "x" * 2000, "1024")]),
    (["--push", URL, "--label", "a=1", "--label", "a=2"], "twice"),
])
def test_wrong_usage(words, hint):
    assert hint in run(TOOL, "record", *words, "true", status=2).stderr


@pytest.mark.parametrize("name, value", [
    ("JITSCOPE_PUSH_AUTH_FILE", "absent"), ("JITSCOPE_PUSH_AUTH", "a\r\nX: y"),
    ("JITSCOPE_PUSH_TENANT", "a\nb")])
def test_bad_credentials_are_refused_at_the_start(name, value):
    assert name in push(URL, "touch", "ran", env={name: value}, status=1).stderr
    assert not OUT.exists() and not Path("ran").exists()


def test_libcurl_is_not_loaded_without_it():
    assert "libcurl" not in run(TOOL, "record", "true", env={"LD_DEBUG": "libs"}).stderr
