"""What the Python drivers share: the commands and lines that ../README.md describes."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Thread
from typing import NamedTuple, Self, TypeVar

T = TypeVar("T")


class Record(NamedTuple):
    partition: int
    millis: int
    key: bytes
    value: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        partition, millis, key, value = text.split()
        return cls(int(partition), int(millis), key.encode(), value.encode())


class Security(NamedTuple):
    """How to connect. What the environment leaves out is None."""

    authority: str | None = os.getenv("TLS_AUTHORITY")
    identity: str | None = os.getenv("TLS_IDENTITY")
    mechanism: str | None = os.getenv("SASL_MECHANISM")
    user: str | None = os.getenv("SASL_USER")
    password: str | None = os.getenv("SASL_PASSWORD")

    def protocol(self) -> str:
        return "SASL_SSL" if self.mechanism else "SSL" if self.authority else "PLAINTEXT"

    def token(self) -> str:
        return Path(os.environ["SASL_TOKEN_FILE"]).read_text()


def records() -> Iterator[Record]:
    return map(Record.parse, sys.stdin)


def transactions() -> Iterator[tuple[bool, list[Record]]]:
    """Yields whether to commit each transaction, and its records."""
    for line in sys.stdin:
        ending, *texts = line.split("\t")
        yield ending == "commit", [Record.parse(text) for text in texts]


def show(offset: int, record: Record) -> None:
    print(offset, record.partition, record.millis, record.key.decode(), record.value.decode(), flush=True)


def watch_input() -> Callable[[], bool]:
    """Returns a function that says whether the input is still open."""
    reader = Thread(target=sys.stdin.read, daemon=True)
    reader.start()
    return reader.is_alive


def dispatch(*commands: Callable[..., T]) -> T:
    """Calls the function that the first argument names with the other arguments."""
    return {command.__name__: command for command in commands}[sys.argv[1]](*sys.argv[2:])
