"""A program to put behind `foldline run`. Its first argument names what it does."""

import json
import os
import signal
import subprocess
import sys
import urllib.request


def talk(turns):
    """Sends the last five requests of a growing conversation, each with a new token."""
    messages = []
    for turn in range(int(turns)):
        messages.append({"role": "user", "content": f"Question {turn}."})
        if turn >= int(turns) - 5:
            body = json.dumps({"model": "gpt-4o", "seed": 1, "messages": messages}).encode()
            headers = {"authorization": f"Bearer {os.urandom(8).hex()}", "content-type": "application/json"}
            request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
            urllib.request.urlopen(request).close()
        messages.append({"role": "assistant", "content": f"answer {turn} " * 100})
    print("Talked.")


def status(turns):
    """Talks, and then runs its status line's command."""
    talk(turns)
    subprocess.run([sys.executable, "-m", "foldline", "context", "status"], check=True)


def compact():
    """Goes on from a summary, as Codex does after `/compact`."""
    messages = [{"role": "user", "content": "Another language model started to solve this problem. It read a.py."}]
    body = json.dumps({"model": "gpt-4o", "seed": 1, "messages": messages}).encode()
    headers = {"authorization": "Bearer key", "content-type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    urllib.request.urlopen(request).close()


def echo(*words):
    print(json.dumps([words, sys.stdin.read()]))
    sys.exit(7)


def wait():
    """Names each signal that it gets, and pauses itself at SIGUSR1, as an agent that reads Ctrl-Z as a key does."""
    caught = {signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGCONT}
    signal.pthread_sigmask(signal.SIG_BLOCK, caught)
    print(f"ready terminal={sys.stdin.isatty()}", flush=True)
    while number := signal.sigwait(caught):
        print(f"got {signal.Signals(number).name}", flush=True)
        if number == signal.SIGUSR1:
            signal.raise_signal(signal.SIGSTOP)


globals()[sys.argv[1]](*sys.argv[2:])
