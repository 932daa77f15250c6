"""Writes records with Confluent's serializers, which register their schemas as they go.

Usage: serializers.py BOOTSTRAP REGISTRY_URL AVRO_TOPIC PROTOBUF_TOPIC JSON_TOPIC
"""

import json
import sys
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

Write = Callable[[Any, object], None]

NOON = datetime(2025, 6, 1, 12, tzinfo=UTC)

ADDRESS = {"type": "record", "name": "Address", "namespace": "shop", "fields": [{"name": "city", "type": "string"}]}
ORDER_FIELDS = [
    {"name": "id", "type": "long"},
    {"name": "cents", "type": ["null", "int"]},
    {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "due", "type": {"type": "int", "logicalType": "date"}},
    {"name": "to", "type": "shop.Address"},
]
LATER_FIELDS = [
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}, "default": "NEW"},
    {"name": "tags", "type": {"type": "map", "values": {"type": "array", "items": "double"}}, "default": {}},
]

MONEY_FILE = """name: "money.proto" package: "shop" syntax: "proto3"
message_type { name: "Money" field { name: "cents" number: 1 type: TYPE_SINT64 label: LABEL_OPTIONAL } }"""
EVENTS_FILE = """name: "events.proto" package: "shop" syntax: "proto3"
dependency: "money.proto" dependency: "google/protobuf/timestamp.proto"
message_type {
  name: "Placed"
  field { name: "order_id" number: 1 type: TYPE_UINT64 label: LABEL_OPTIONAL }
  field { name: "total" number: 2 type: TYPE_MESSAGE type_name: ".shop.Money" label: LABEL_OPTIONAL }
  field { name: "at" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" label: LABEL_OPTIONAL }
}
message_type {
  name: "Shipped"
  field { name: "order_id" number: 1 type: TYPE_UINT64 label: LABEL_OPTIONAL }
  field { name: "stops" number: 2 type: TYPE_STRING label: LABEL_REPEATED }
  nested_type { name: "Lost" field { name: "where" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL } }
}"""


def avro(registry: SchemaRegistryClient, write: Write) -> None:
    """Two versions of a schema that refers to another."""
    registry.register_schema("address", Schema(json.dumps(ADDRESS), "AVRO"))

    def serializer(fields: list[Any]) -> object:
        text = json.dumps({"type": "record", "name": "Order", "namespace": "shop", "fields": fields})
        return AvroSerializer(registry, Schema(text, "AVRO", [SchemaReference("shop.Address", "address", 1)]))

    order = {"price": Decimal("-12.50"), "at": NOON, "due": date(2025, 6, 2), "to": {"city": "Zürich"}}
    write(serializer(ORDER_FIELDS), order | {"id": 2**63 - 1, "cents": 250})
    later = {"id": 4515, "cents": None, "state": "PAID", "tags": {"weights": [0.5]}}
    write(serializer([*ORDER_FIELDS, *LATER_FIELDS]), order | later)


def protobuf(registry: SchemaRegistryClient, write: Write) -> None:
    """Three message types of a file that imports another."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in MONEY_FILE, EVENTS_FILE:
        pool.AddSerializedFile(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString())
    messages: dict[str, dict[str, Any]] = {
        "shop.Placed": {"order_id": 2**64 - 1, "total": {"cents": -250}, "at": NOON},
        "shop.Shipped": {"order_id": 4515, "stops": ["Zürich", "Bern"]},
        "shop.Shipped.Lost": {"where": "at sea"},
    }
    for name, fields in messages.items():
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        write(ProtobufSerializer(kind, registry), kind(**fields))


def json_schema(registry: SchemaRegistryClient, write: Write) -> None:
    schema = {"title": "Order", "type": "object", "properties": {"id": {"type": "integer"}}}
    write(JSONSerializer(json.dumps(schema), registry), {"id": 4515, "city": "Zürich"})


def writer(producer: Producer, topic: str) -> Write:
    context = SerializationContext(topic, MessageField.VALUE)
    return lambda serializer, value: producer.produce(topic, serializer(value, context))


def main(bootstrap: str, url: str, *topics: str) -> int:
    registry, producer = SchemaRegistryClient({"url": url}), Producer({"bootstrap.servers": bootstrap})
    for write_all, topic in zip((avro, protobuf, json_schema), topics, strict=True):
        write_all(registry, writer(producer, topic))
    return producer.flush(30)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
