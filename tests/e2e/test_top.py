"""`jitscope top`, printed and in a real terminal."""

import os
import re
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from harness import TOOL, need, run
from live import background, read_until, started, started_without_library, wait_for


@pytest.fixture
def host():
    with started() as running:
        running.tell("open 0 vm", "counters 7 Compile \x1b[2Jqueue", "loop 0 hot_one")
        yield running


@pytest.mark.parametrize("options", [[], ["--sampler", "ptrace"]])
def test_frames_follow_the_hottest_function(host, options):
    with background(TOOL, "top", "-p", host.pid, "-i", "0.2", *options) as tool:
        assert re.search(r"queue +7 ", read_until(tool.stdout, "Compile \\x1b[2Jqueue"))
        assert re.match(r" *\d+\.\d% +\d+\.\d% +jit +hot_one", read_until(tool.stdout, "hot_one"))
        host.tell("loop 0 hot_two")
        read_until(tool.stdout, "hot_two")
        host.process.kill()
        messages = tool.communicate(timeout=60)[1]
        assert tool.returncode == 0 and "has ended" in messages


def test_a_process_without_the_library():
    with started_without_library() as python:
        with background(TOOL, "top", "-p", python.pid, "-i", "0.2", "--switches") as tool:
            assert "python" in read_until(tool.stdout, " native ").lower()


def test_a_count_of_frames(host):
    assert run(TOOL, "top", "-p", host.pid, "-i", "0.1", "-n", 3).stdout.count("live_host (") == 3
    assert "there is no process" in run(TOOL, "top", "-p", 2**31 - 1, status=1).stderr


class Terminal:
    """A shell in a tmux server of our own."""

    def __init__(self, socket):
        self.socket = socket
        self.tmux("new-session", "-d", "-x", 120, "-y", 30, "env", "PS1=$ ", "sh", "-i")

    def tmux(self, *words):
        command = [need("tmux"), "-u", "-f", "/dev/null", "-S", self.socket, *words]
        return run(*command, env={"LC_ALL": "C.UTF-8", "TMUX": ""}).stdout

    def type(self, line):
        self.tmux("send-keys", line, "Enter")

    def text(self):
        return self.tmux("capture-pane", "-p")

    def ask(self, what):
        return self.tmux("display-message", "-p", what).strip()

    def is_taken(self):
        return self.ask("#{alternate_on}#{cursor_flag}#{wrap_flag}") != "011"

    def save_modes(self, path):
        self.type(f"stty -g > {path}")
        return wait_for(lambda: path.exists() and path.read_text())


@pytest.fixture
def terminal():
    with TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        session = Terminal(f"{folder}/tmux")
        yield session
        session.tmux("kill-server")


def test_it_fits_the_terminal_after_a_resize(host, terminal):
    terminal.type(f"{TOOL} top -p {host.pid} -i 0.1")
    wait_for(lambda: "hot_one" in terminal.text())
    wait_for(lambda: re.search(r"loops +\d+ +[\d.]+/s +[▁-█]{5}", terminal.text()))
    wait_for(lambda: "p50 5 ms" in terminal.text())
    for columns, rows in ((3, 2), (60, 12)):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)

    def fits():
        text = terminal.text()
        whole = text.startswith("live_host (") and text.endswith("q quits\n")
        return whole and "hot_one" in text and "p50" not in text

    wait_for(fits)


@pytest.mark.parametrize("ending", ["q", "C-c", "C-z", "signal", "exit"])
def test_it_restores_the_terminal(host, terminal, tmp_path, ending):
    before = terminal.save_modes(tmp_path / "before")
    terminal.type(f"{TOOL} top -p {host.pid} -i 0.1 --sampler ptrace")
    wait_for(lambda: "hot_one" in terminal.text())
    assert terminal.is_taken()
    if ending == "signal":
        shell = terminal.ask("#{pane_pid}")
        os.kill(int(Path(f"/proc/{shell}/task/{shell}/children").read_text()), signal.SIGTERM)
    elif ending == "exit":
        host.process.kill()
    else:
        terminal.tmux("send-keys", ending)
    wait_for(lambda: not terminal.is_taken())
    assert terminal.save_modes(tmp_path / "after") == before
    if ending == "exit":
        assert "has ended" in terminal.text()
        return
    host.tell("loop 0 hot_two")
    if ending == "C-z":
        terminal.type("fg")
        wait_for(lambda: "hot_two" in terminal.text())
