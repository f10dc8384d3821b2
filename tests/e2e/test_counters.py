"""`jitscope counters`, in each format and as a Prometheus endpoint."""

import csv
import json
import math
import re
import socket
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from harness import TOOL, missing, need, run
from live import DISTRIBUTION, GAUGE, TOTAL, background, read_until, started, wait_for

AWKWARD = '=1+1, "quoted" \\ \x1b[2J'


@pytest.fixture
def host():
    with started() as running:
        running.tell("open 0 vm", f"counters 7 {AWKWARD}", "fill 3 f", "remove 0")
        yield running


def counters(host, *options):
    return run(TOOL, "counters", "-p", host.pid, *options).stdout


def by_name(line):
    return {row["name"]: row for row in json.loads(line)["counters"]}


def test_json_has_every_kind(host):
    rows = by_name(counters(host, "--format", "json"))
    assert {name: row["value"] for name, row in rows.items() if "jitscope" not in name} == {
        "queue": 7, "balance": -5, "answer": None, "loops": 2**53 + 1, "gc.pause": 10,
    }
    built_in = [rows[f"jitscope_{name}"]["value"] for name in ("functions", "code", "removals")]
    assert built_in == [2, 32, 1]
    assert rows["queue"]["display_name"] == AWKWARD
    statistics = [rows["gc.pause"][key] for key in ("sum", "min", "p50", "p90", "p99", "max")]
    assert statistics == [0.055, 0.001, 0.005, 0.009, 0.01, 0.01]


def test_a_polled_counter_has_an_age(host):
    assert "not polled yet" in counters(host)
    host.tell("poll")
    answer = by_name(counters(host, "--format", "json"))["answer"]
    assert answer["value"] == 42 and 0 < answer["age"] < 120


def test_the_table_is_for_people(host):
    table = counters(host)
    assert "\x1b" not in table
    assert re.search(r"vm +gc.pause +10 +p50 5 ms, p90 9 ms", table)
    assert re.search(r"Live code +32 B", table)


def test_csv_at_an_interval_has_rates(host):
    host.tell("loop 0 hot")
    rows = list(csv.DictReader(counters(host, "--format", "csv", "-i", "0.2", "-n", 4).split("\n")))
    loops = [row for row in rows if row["name"] == "loops"]
    assert len(loops) == 4 and loops[0]["rate"] == ""
    for before, after in zip(loops, loops[1:]):
        assert (float(after["rate"]) > 0) == (int(after["value"]) > int(before["value"]))
    assert max(float(row["rate"]) for row in loops[1:]) > 0
    assert rows[0]["display_name"] == "'" + AWKWARD.replace("\x1b", "\\x1b")


def test_an_interval_ends_with_the_process(host):
    with background(TOOL, "counters", "-p", host.pid, "--format", "json", "-i", "20ms") as tool:
        assert by_name(tool.stdout.readline())["queue"]["value"] == 7
        host.tell("open 0 vm", "counters 8 Another")
        assert '"value":8' in read_until(tool.stdout, '"scope":"vm#2","name":"queue"')
        host.end()
        messages = tool.communicate(timeout=60)[1]
        assert tool.returncode == 0 and f"process {host.pid} has ended" in messages


def parse_strictly(text):
    try:
        from prometheus_client.openmetrics.parser import text_string_to_metric_families
    except ImportError:
        missing("python3-prometheus-client")
    return {family.name: family for family in text_string_to_metric_families(text)}


@pytest.mark.wide
def test_openmetrics_passes_the_strict_parser(host):
    clashing = [(GAUGE, "a.b"), (GAUGE, "a-b"), (TOTAL, "a_b_total"), (GAUGE, "loops_total")]
    clashing += [(GAUGE, "gc_pause_seconds_count"), (GAUGE, "load %"), (DISTRIBUTION, "empty MB/s")]
    host.tell("poll", *(f"counter {kind} {name}" for kind, name in clashing))
    host.tell('open 0 "other\\', "counters 8 Queue", f"counter {TOTAL} a.b")
    families = parse_strictly(counters(host, "--format", "openmetrics"))
    queues = {sample.labels["scope"]: sample.value for sample in families["queue"].samples}
    assert queues == {"vm": 7, '"other\\': 8}
    assert families["loops"].samples[0].value == 2**53 + 1
    assert families["answer_age_seconds"].samples[0].value > 0
    pauses = families["gc_pause_seconds"]
    assert (pauses.type, pauses.unit) == ("summary", "seconds")
    assert [sample.value for sample in pauses.samples[:5]] == [0.005, 0.009, 0.01, 10, 0.055]
    assert math.isnan(families["empty_MB_s"].samples[0].value)
    assert {"a_b", "a_b_2", "a_b_3", "a_b_4", "load"} <= set(families)


@contextmanager
def serving(*hosts):
    pids = ",".join(str(host.pid) for host in hosts)
    with background(TOOL, "counters", "-p", pids, "--listen", 0) as tool:
        line = read_until(tool.stderr, "serving")
        yield tool, int(re.search(r"http://127\.0\.0\.1:(\d+)/metrics", line)[1])


def fetch(port, path, method="GET"):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.getheader("Content-Type"), response.read().decode()
    finally:
        connection.close()


def test_listening_serves_several_processes(host):
    with started() as other:
        other.tell("open 0 vm", "counters 8 Queue")
        with serving(host, other) as (tool, port):
            status, kind, page = fetch(port, "/metrics")
            assert status == 200 and kind.startswith("application/openmetrics-text; version=1.0.0")
            lines = [f'queue{{pid="{pid}",scope="vm"}} {value}\n' for pid, value in
                     ((host.pid, 7), (other.pid, 8))]
            assert "".join(lines) in page and page.endswith("# EOF\n")
            assert (fetch(port, "/")[0], fetch(port, "/metrics", "POST")[0]) == (404, 405)
            taken = run(TOOL, "counters", "-p", host.pid, "--listen", port, status=1)
            assert "Address already in use" in taken.stderr
            other.end()
            page = fetch(port, "/metrics")[2]
            assert lines[0] in page and lines[1] not in page
            host.end()
            assert tool.wait(60) == 0


def test_other_commands_do_not_load_the_http_library():
    assert "microhttpd" not in run(need("readelf"), "-d", TOOL).stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def query(port, expression):
    try:
        status, _, text = fetch(port, f"/api/v1/query?query={expression}")
    except ConnectionError:
        return []
    return json.loads(text)["data"]["result"] if status == 200 else []


@pytest.mark.wide
def test_a_real_prometheus_scrapes_it(host):
    with serving(host) as (_, port), open("prometheus.log", "w") as log:
        job = {"job_name": "jit", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        Path("prometheus.yml").write_text(json.dumps(config))
        web = free_port()
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with background(
            need("prometheus"), *options, f"--web.listen-address=127.0.0.1:{web}", stderr=log
        ):
            (queue,) = wait_for(lambda: query(web, "queue"), 180)
            assert queue["value"][1] == "7" and queue["metric"]["pid"] == str(host.pid)
            assert query(web, "gc_pause_seconds_sum")[0]["value"][1] == "0.055"
            host.tell("add 9 more")
            wait_for(lambda: query(web, "jitscope_adds_total")[0]["value"][1] == "4")
