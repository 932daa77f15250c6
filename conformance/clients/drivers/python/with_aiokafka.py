"""Drives aiokafka."""

import asyncio
from collections.abc import Iterable

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from driver import Record, dispatch, records, show, transactions, watch_input


async def send(producer: AIOKafkaProducer, topic: str, batch: Iterable[Record]) -> None:
    await asyncio.gather(*[await producer.send(topic, r.value, r.key, r.partition, r.millis) for r in batch])


def show_message(message: ConsumerRecord) -> None:
    show(message.offset, Record(message.partition, message.timestamp, message.key, message.value))


async def produce(address: str, topic: str, codec: str) -> None:
    compression = None if codec == "none" else codec
    async with AIOKafkaProducer(bootstrap_servers=address, compression_type=compression) as producer:
        await send(producer, topic, records())


async def transact(address: str, topic: str, transactional_id: str) -> None:
    async with AIOKafkaProducer(bootstrap_servers=address, transactional_id=transactional_id) as producer:
        for commit, batch in transactions():
            await producer.begin_transaction()
            await send(producer, topic, batch)
            await (producer.commit_transaction() if commit else producer.abort_transaction())


async def consume(address: str, topic: str, group: str, _protocol: str) -> None:
    input_is_open = watch_input()
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=address,
        group_id=group,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=100,
        isolation_level="read_committed",
    ) as consumer:
        while input_is_open():
            for messages in (await consumer.getmany(timeout_ms=100)).values():
                for message in messages:
                    show_message(message)


async def seek(address: str, topic: str, millis: str) -> None:
    partition = TopicPartition(topic, 0)
    async with AIOKafkaConsumer(bootstrap_servers=address) as consumer:
        consumer.assign([partition])
        found = await consumer.offsets_for_times({partition: int(millis)})
        consumer.seek(partition, found[partition].offset)
        show_message(await consumer.getone())


if __name__ == "__main__":
    asyncio.run(dispatch(produce, transact, consume, seek))
