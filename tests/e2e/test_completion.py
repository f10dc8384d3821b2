"""The installed completions, in the real shells."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import need, run

pytestmark = pytest.mark.wide

# What is typed before the tab key, and the word that it must give.
CASES = {
    "jitscope rep": "report",
    "jitscope report --caller": "--callers",
    "jitscope report --by ti": "tier",
    "jitscope export --format spe": "speedscope",
    "jitscope record --sampler pt": "ptrace",
    "jitscope record --call-graph dw": "dwarf",
    "jitscope lint some": "something.dump",
    "jitscope record -- jitscope ann": "annotate",
}


@pytest.fixture(autouse=True)
def surroundings(clean_environment, prefix, monkeypatch):
    Path("something.dump").touch()
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_DATA_DIRS", f"{prefix}/share:/usr/share")
    monkeypatch.setenv("TERM", "dumb")


def completed_at_a_terminal(shell, setup):
    """Types each case and a tab, and has the shell print the line's last word."""
    ours, theirs = pty.openpty()
    words = {}
    with subprocess.Popen(shell, stdin=theirs, stdout=theirs, stderr=theirs,
                          start_new_session=True) as process:
        def answer(keys):
            os.write(ours, keys.encode())
            text = ""
            while not (found := re.search(r"<([^<>%]+)>\r\n", text)):
                assert select.select([ours], [], [], 60)[0], text
                text += os.read(ours, 4096).decode()
            return found[1]

        try:
            answer(f"{setup}; last() {{ shift $(($# - 1)); printf '<%s>\\n' $1; }}; last ready\n")
            for typed in CASES:
                words[typed] = answer(f"{typed}\t\x01last \n")
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    return words


def test_bash():
    setup = "source /usr/share/bash-completion/bash_completion"
    assert completed_at_a_terminal([need("bash"), "--norc", "-i"], setup) == CASES


def test_zsh(prefix):
    setup = f"fpath+={prefix}/share/zsh/site-functions; bindkey -e; autoload compinit; compinit -u"
    assert completed_at_a_terminal([need("zsh"), "-fi"], setup) == CASES


def test_fish():
    def offer(typed):
        return run(need("fish"), "-c", "complete --do-complete $argv", typed).stdout.split()[0]

    assert {typed: offer(typed) for typed in CASES} == CASES
