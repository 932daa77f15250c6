"""Writes one record with kafka-python, then prints as JSON what the library reads and finds in partition 0.

Usage: kafka_python.py BOOTSTRAP TOPIC RECORD_MILLIS LOOKUP_MILLIS...
"""

import json
import sys
from contextlib import closing
from itertools import islice

from kafka import KafkaConsumer, KafkaProducer, TopicPartition


def write(bootstrap: str, partition: TopicPartition, millis: int) -> int:
    """Appends a record with this timestamp, and returns its offset."""
    with closing(KafkaProducer(bootstrap_servers=bootstrap)) as producer:
        sent = producer.send(partition.topic, b"from Python", partition=partition.partition, timestamp_ms=millis)
        return int(sent.get(timeout=30).offset)


def offset_at(consumer: KafkaConsumer, partition: TopicPartition, millis: int) -> tuple[int, int] | None:
    """Returns the offset and timestamp of the first record at or after the time."""
    found = consumer.offsets_for_times({partition: millis})[partition]
    return None if found is None else (found.offset, found.timestamp)


def main() -> None:
    bootstrap, topic, record_millis, *lookups = sys.argv[1:]
    partition = TopicPartition(topic, 0)
    written = write(bootstrap, partition, int(record_millis))
    with closing(KafkaConsumer(bootstrap_servers=bootstrap, auto_offset_reset="earliest")) as consumer:
        consumer.assign([partition])
        beginning = consumer.beginning_offsets([partition])[partition]
        end = consumer.end_offsets([partition])[partition]
        report = {
            "written": written,
            "beginning": beginning,
            "end": end,
            "found": [offset_at(consumer, partition, int(millis)) for millis in lookups],
            "read": [record.offset for record in islice(consumer, end - beginning)],
        }
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()
