"""Real programs for the tests: finding them, and running them on loopback."""

import atexit
import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest


def need(program, how):
    """The program's path. Without it the test is skipped, except in CI, where a skip would hide that it never ran."""
    if path := shutil.which(program):
        return path
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {program}: {how}")
    return None


def self_signed(folder):
    """The files of a certificate for 127.0.0.1, and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = shlex.split("req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1")
    openssl = need("openssl", "apt install openssl")
    subprocess.run([openssl, *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


def patient_variables():
    """With these in its environment, a process of Foldline loads `patient/sitecustomize.py`."""
    paths = filter(None, (str(Path(__file__).with_name("patient")), os.environ.get("PYTHONPATH")))
    return {"PYTHONPATH": os.pathsep.join(paths)}


def free_port():
    """A port at which nothing listens, until the test starts a server there.

    On Linux it stays bound while the tests run, or the system could give it to another test's server. A server that
    asks for it by number still gets it, since both set SO_REUSEADDR. Other systems would refuse that server.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        atexit.register(holder.close)
    else:
        holder.close()
    return port


def until(condition, seconds=30):
    """Wait for something that must happen. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def signal_another_thread(process, number):
    """Has a thread other than the main one take a signal, as now and then happens on a busy machine.

    Linux offers a signal first to the thread whose id it was sent to. Other systems choose the thread themselves.
    """
    if sys.platform != "linux":
        process.send_signal(number)
        return
    watched = psutil.Process(process.pid)
    until(lambda: watched.status() == psutil.STATUS_SLEEPING)
    others = [thread.id for thread in watched.threads() if thread.id != process.pid]
    os.kill(min(others), number)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(command, port, **options):
    """A server process, from when it listens on `port`."""
    with subprocess.Popen(command, **options) as process:
        try:
            until(lambda: listening(port) or process.poll() is not None)
            assert process.poll() is None, f"{command[0]} ended with status {process.returncode}"
            yield process
        finally:
            process.kill()
