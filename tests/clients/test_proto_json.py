"""The quick writer of proto JSON agrees with protobuf's own, on every field of every reply over HTTP."""

import math
import random

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.timestamp_pb2 import Timestamp

from segue_services.serving.http.proto_json import to_json
from segue_services.serving.rpcs import RPCS

SAMPLES = {
    Field.TYPE_STRING: ["", 'é "🌊"\0'],
    Field.TYPE_BOOL: [False, True],
    Field.TYPE_INT32: [0, -(2**31)],
    Field.TYPE_INT64: [0, 2**63 - 1, -1],
    Field.TYPE_DOUBLE: [0, 0.1, math.inf, -math.inf, math.nan],
    Field.TYPE_BYTES: [b"", b"\xfb\xff"],
    Field.TYPE_ENUM: [0, 1, 999],
}
SECONDS = [0, -1, -62135596800, 1_800_000_000, 253402300799]
NANOS = [0, 1, 1000, 10**6, 10**8, 123456789]


def sample(field, choose):
    if not field.message_type:
        return choose(SAMPLES[field.type])
    kind = GetMessageClass(field.message_type)
    return (
        Timestamp(seconds=choose(SECONDS), nanos=choose(NANOS)) if kind is Timestamp else filled(kind, choose)
    )


def filled(kind, choose):
    values = {}
    for field in kind.DESCRIPTOR.fields:
        if field.containing_oneof and choose(field.containing_oneof.fields) is not field:
            continue
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = field.message_type.fields
            values[field.name] = {sample(key, choose): sample(value, choose)}
        else:
            values[field.name] = [sample(field, choose)] if field.is_repeated else sample(field, choose)
    return kind(**values)


@pytest.mark.parametrize("rpc", [rpc for rpc in RPCS if not rpc.client_streams], ids=lambda rpc: rpc.name)
def test_it_agrees_with_protobuf(rpc):
    choose = random.Random(0).choice
    for _ in range(100):
        reply = filled(rpc.response_type, choose)
        assert to_json(reply) == MessageToDict(reply)
