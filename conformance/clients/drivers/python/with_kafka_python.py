"""Drives kafka-python, at either version."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from driver import Record, Security, dispatch, records, show, transactions, watch_input
from kafka import KafkaConsumer, KafkaProducer, TopicPartition


def reaching(address: str) -> dict[str, Any]:
    security = Security()
    settings = {
        "bootstrap_servers": address,
        "security_protocol": security.protocol(),
        "ssl_cafile": security.authority,
        "ssl_certfile": security.identity,
        "ssl_keyfile": security.identity,
        "sasl_mechanism": security.mechanism,
        "sasl_plain_username": security.user,
        "sasl_plain_password": security.password,
        # Version 2.0 takes any object that has a token().
        "sasl_oauth_token_provider": security if security.mechanism == "OAUTHBEARER" else None,
    }
    return {name: value for name, value in settings.items() if value is not None}


def send(producer: KafkaProducer, topic: str, batch: Iterable[Record]) -> None:
    for sent in [producer.send(topic, r.value, r.key, partition=r.partition, timestamp_ms=r.millis) for r in batch]:
        sent.get()


def show_message(message: Any) -> None:  # noqa: ANN401 - the library has no types
    show(message.offset, Record(message.partition, message.timestamp, message.key, message.value))


def produce(address: str, topic: str, codec: str) -> None:
    compression = None if codec == "none" else codec
    with closing(KafkaProducer(**reaching(address), compression_type=compression)) as producer:
        send(producer, topic, records())


def transact(address: str, topic: str, transactional_id: str) -> None:
    with closing(KafkaProducer(**reaching(address), transactional_id=transactional_id)) as producer:
        producer.init_transactions()
        for commit, batch in transactions():
            producer.begin_transaction()
            send(producer, topic, batch)
            if commit:
                producer.commit_transaction()
            else:
                producer.abort_transaction()


def consume(address: str, topic: str, group: str, _protocol: str) -> None:
    settings = {"group_id": group, "auto_offset_reset": "earliest", "auto_commit_interval_ms": 100}
    if hasattr(KafkaProducer, "init_transactions"):
        settings["isolation_level"] = "read_committed"
    input_is_open = watch_input()
    with closing(KafkaConsumer(topic, **reaching(address), **settings)) as consumer:
        while input_is_open():
            for messages in consumer.poll(timeout_ms=100).values():
                for message in messages:
                    show_message(message)


def seek(address: str, topic: str, millis: str) -> None:
    partition = TopicPartition(topic, 0)
    with closing(KafkaConsumer(**reaching(address))) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, consumer.offsets_for_times({partition: int(millis)})[partition].offset)
        show_message(next(consumer))


if __name__ == "__main__":
    dispatch(produce, transact, consume, seek)
