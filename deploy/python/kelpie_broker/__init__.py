"""A real Kafka-compatible broker for a test suite.

with kelpie_broker.run({"num.partitions": 3}) as bootstrap_servers:
    ...
"""

from __future__ import annotations

import selectors
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

__all__ = ["StartError", "binary", "run"]

_READY = "Kelpie is listening on "
_DEFAULTS = {"listeners": "PLAINTEXT://127.0.0.1:0", "log.dir": "data", "group.initial.rebalance.delay.ms": 0}


class StartError(RuntimeError):
    """The broker did not start. The message has its log."""


def binary() -> Path:
    """The `kelpie` program that this package installed, whether or not it is on the PATH."""
    recorded = [Path(file.locate()) for file in metadata.files("kelpie-broker") or [] if file.match("bin/kelpie")]
    # `pip install --target` moves it from where it was recorded.
    for path in [Path(__file__).parent.parent / "bin" / "kelpie", *recorded]:
        if path.is_file():
            return path.resolve()
    raise FileNotFoundError("the kelpie program is missing; install kelpie-broker again")


@contextmanager
def run(settings: Mapping[str, object] | None = None, *, timeout: float = 30) -> Iterator[str]:
    """Runs a broker on a free port of 127.0.0.1, and gives the address of its first listener.

    `settings` are those of a `server.properties`. The broker runs in a temporary directory, which is removed with its
    data. It has `timeout` seconds to start, and as many to stop.
    """
    with tempfile.TemporaryDirectory(prefix="kelpie-") as directory:
        config, log = Path(directory, "server.properties"), Path(directory, "log")
        config.touch(mode=0o600)
        config.write_text(_properties({**_DEFAULTS, **(settings or {})}), encoding="utf-8")
        command = [str(binary()), "serve", "--config", str(config)]
        with log.open("wb") as stderr:
            process = subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, stderr=stderr, text=True)
        with process:
            try:
                line = _first_line(process, timeout)
                if not line.startswith(_READY):
                    raise StartError(f"the broker did not start:\n{log.read_text(encoding='utf-8', errors='replace')}")
                yield line.removeprefix(_READY).split(",")[0].strip()
            finally:
                _stop(process, timeout)


def _properties(settings: Mapping[str, object]) -> str:
    escapes = str.maketrans({"\\": r"\\", "\n": r"\n", "\r": r"\r"})
    return "".join(f"{name}={value}".translate(escapes) + "\n" for name, value in settings.items())


def _first_line(process: subprocess.Popen[str], timeout: float) -> str:
    assert process.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        return process.stdout.readline() if selector.select(timeout) else ""


def _stop(process: subprocess.Popen[str], timeout: float) -> None:
    process.terminate()
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        process.kill()
