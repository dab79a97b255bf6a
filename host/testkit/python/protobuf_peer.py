"""Confluent's Protobuf serializer and deserializer: an argument in, a line out."""

import base64
import importlib
import sys

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import (
    ProtobufDeserializer,
    ProtobufSerializer,
)
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import symbol_database, text_format


def main(verb: str, url: str, topic: str, module: str, name: str, data: str) -> str:
    importlib.import_module(module)
    message_class = symbol_database.Default().GetSymbol(name)
    registry = SchemaRegistryClient({"url": url})
    context = SerializationContext(topic, MessageField.VALUE)
    if verb == "write":
        serialize = ProtobufSerializer(message_class, registry)
        message = text_format.Parse(data, message_class())
        return base64.b64encode(serialize(message, context)).decode()
    # With a registry it would ask for the schema as a descriptor,
    # which Apicurio 2 cannot make.
    deserialize = ProtobufDeserializer(message_class, {})
    message = deserialize(base64.b64decode(data), context)
    return text_format.MessageToString(message, as_one_line=True)


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
