"""The USDT probes, with no output open."""

import os
import re
import select
import subprocess
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, need, run

HOST = PROGRAMS / "probed_host"


def test_gdb_finds_each_probe_on_a_nop_with_its_arguments():
    Path("input").write_text("\n")
    show = 'printf "probe %lx %u %s\\n", $_probe_arg0, $_probe_arg1, $_probe_arg2'
    script = [f"break -probe jitscope:{name}" for name in ("add", "move", "remove")]
    script += ["run < input", show, "x/i $pc", "continue", show, "x/i $pc",
               'printf "probe from %lx\\n", $_probe_arg3', "continue", show, "x/i $pc"]
    text = run(need("gdb"), "-nx", "-batch", *(f"-ex={line}" for line in script), HOST).stdout
    assert re.findall(r"^probe (.*)", text, re.M) == [
        "1000 48 probed", "2000 48 probed", "from 1000", "2000 48 probed"]
    assert len(re.findall(r"^=> .*\snop$", text, re.M)) == 3


def read_while_reporting(tracer, host, wanted):
    """Keeps the host reporting, since nothing says when the last probe is attached."""
    text, deadline = "", time.monotonic() + 120
    while wanted not in text and time.monotonic() < deadline:
        host.stdin.write(b"\n")
        if select.select([tracer.stdout], [], [], 0.2)[0]:
            more = os.read(tracer.stdout.fileno(), 65536)
            if not more:
                break
            text += more.decode()
    return text


@pytest.mark.wide
def test_the_bpftrace_script():
    if run(need("bpftrace"), "-e", "BEGIN { exit(); }", status=None).returncode != 0:
        pytest.skip("this user or kernel may not run BPF programs")
    wanted = ("add     0x1000 48 probed\n"
              "move    0x2000 48 probed, from 0x1000\n"
              "remove  0x2000 48 probed\n")
    with subprocess.Popen([HOST], stdin=subprocess.PIPE, bufsize=0) as host:
        command = ["bpftrace", "-p", str(host.pid), ROOT / "examples/code.bt", str(host.pid)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as tracer:
            try:
                assert wanted in read_while_reporting(tracer, host, wanted)
            finally:
                tracer.terminate()
                tracer.communicate()
