"""Real programs for the tests: finding them, and running them on loopback."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time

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


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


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
