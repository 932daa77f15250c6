"""Runs many librdkafka clients in one process, by the orders that ../README.md describes."""

import os
import sys
import threading
import traceback
import zlib
from functools import cached_property
from queue import SimpleQueue

from confluent_kafka import Consumer, Message, Producer
from with_confluent import check, reaching


class Fleet:
    def __init__(self, address: str) -> None:
        self.settings = reaching(address)
        self.output = threading.Lock()
        self.transactions: SimpleQueue[tuple[list[str], bool]] = SimpleQueue()

    @cached_property
    def plain(self) -> Producer:
        return Producer({**self.settings, "enable.idempotence": True})

    @cached_property
    def transactional(self) -> Producer:
        producer = Producer({**self.settings, "transactional.id": "librdkafka"})
        producer.init_transactions()
        return producer

    def obey(self, order: str, *fields: str) -> None:
        match order:
            case "consume":
                threading.Thread(target=self.consume, args=fields, daemon=True).start()
            case "produce":
                send(self.plain, list(fields))
            case "commit" | "abort":
                self.transactions.put((list(fields), order == "commit"))
            case _:
                raise ValueError(f"no such order: {order}")

    def transact(self) -> None:
        while True:
            records, commit = self.transactions.get()
            self.transactional.begin_transaction()
            send(self.transactional, records)
            if commit:
                self.transactional.commit_transaction()
            else:
                self.transactional.flush()
                self.transactional.abort_transaction()

    def consume(self, topic: str, group: str, protocol: str) -> None:
        own = {"group.id": group, "group.protocol": protocol, "auto.offset.reset": "earliest"}
        consumer = Consumer({**self.settings, **own, "isolation.level": "read_committed"})
        consumer.subscribe([topic])
        while True:
            # consume() waits until it has as many as were asked for, so only the first is waited for.
            messages = consumer.consume(1) + consumer.consume(500, timeout=0)
            lines = "".join(f"{group} {describe(message)}\n" for message in messages)
            with self.output:
                print(lines, end="", flush=True)


def send(producer: Producer, records: list[str]) -> None:
    for record in records:
        topic, partition, key, value = record.split()
        producer.produce(topic, value.encode(), key.encode(), partition=int(partition), on_delivery=check)
    producer.poll(0)


def describe(message: Message) -> str:
    check(message.error(), message)
    key, value = message.key(), message.value()
    assert key is not None and value is not None
    return f"{message.partition()} {key.decode()} {zlib.crc32(value)}"


def fail(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main(address: str) -> None:
    threading.excepthook = fail
    fleet = Fleet(address)
    threading.Thread(target=fleet.transact, daemon=True).start()
    for line in sys.stdin:
        fleet.obey(*line.rstrip("\n").split("\t"))
    os._exit(0)  # The interpreter cannot shut down in order while its threads are inside the library.


if __name__ == "__main__":
    main(sys.argv[1])
