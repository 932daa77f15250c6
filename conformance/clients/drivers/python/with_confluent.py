"""Drives confluent-kafka, which wraps librdkafka."""

import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from driver import Record, Security, dispatch, records, show, transactions, watch_input


def reaching(address: str) -> dict[str, Any]:
    security = Security()
    settings: dict[str, Any] = {
        "bootstrap.servers": address,
        "security.protocol": security.protocol(),
        "ssl.ca.location": security.authority,
        "ssl.certificate.location": security.identity,
        "ssl.key.location": security.identity,
        "sasl.mechanism": security.mechanism,
        "sasl.username": security.user,
        "sasl.password": security.password,
    }
    if security.mechanism == "OAUTHBEARER":
        settings["oauth_cb"] = lambda _config: (security.token(), time.time() + 600)
    return {name: value for name, value in settings.items() if value is not None}


def check(error: KafkaError | None, _message: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def send(producer: Producer, topic: str, batch: Iterable[Record]) -> None:
    for r in batch:
        producer.produce(topic, r.value, r.key, partition=r.partition, timestamp=r.millis, on_delivery=check)
    producer.flush()


def show_message(message: Message) -> None:
    check(message.error(), message)
    offset, partition, key, value = message.offset(), message.partition(), message.key(), message.value()
    assert offset is not None and partition is not None and key is not None and value is not None
    show(offset, Record(partition, message.timestamp()[1], key, value))


def produce(address: str, topic: str, codec: str) -> None:
    send(Producer({**reaching(address), "compression.type": codec}), topic, records())


def transact(address: str, topic: str, transactional_id: str) -> None:
    producer = Producer({**reaching(address), "transactional.id": transactional_id})
    producer.init_transactions()
    for commit, batch in transactions():
        producer.begin_transaction()
        send(producer, topic, batch)
        if commit:
            producer.commit_transaction()
        else:
            producer.abort_transaction()


def consume(address: str, topic: str, group: str, protocol: str) -> None:
    settings = {
        **reaching(address),
        "group.id": group,
        "group.protocol": protocol,
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": 100,
        "isolation.level": "read_committed",
    }
    input_is_open = watch_input()
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([topic])
        while input_is_open():
            for message in consumer.consume(500, timeout=0.1):
                show_message(message)


def seek(address: str, topic: str, millis: str) -> None:
    # The library wants a group's name even where it joins none.
    settings = {**reaching(address), "group.id": "unused", "enable.auto.commit": False}
    with closing(Consumer(settings)) as consumer:
        consumer.assign(consumer.offsets_for_times([TopicPartition(topic, 0, int(millis))]))
        show_message(consumer.consume(1)[0])


if __name__ == "__main__":
    dispatch(produce, transact, consume, seek)
