"""A protobuf's values are counted on its bytes, and agree with those of the parsed message."""

from contextlib import suppress

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from segue import pb
from segue_services.config.limits import Limits
from segue_services.serving.sizes import TooLargeError, check_proto_values

seeded = settings(derandomize=True, deadline=None)
texts = st.text(max_size=200) | st.just("\n\0" * 300)  # which reads as a list of empty messages
parts = st.builds(pb.Part, text=texts) | st.builds(pb.Part, image=st.builds(pb.Image, data=st.binary()))
requests = st.builds(
    pb.GenerateRequest,
    messages=st.lists(st.builds(pb.Message, role=st.integers(0, 3), parts=st.lists(parts))),
    model=st.builds(pb.ModelSettings, temperature=st.floats(0, 1), max_output_tokens=st.integers(-1, 9999)),
    allowed_providers=st.lists(texts, min_size=1),
) | st.builds(pb.ListRunsRequest, query=st.just("runs"), statuses=st.lists(st.integers(-1, 99_999)))


def values_of(message):
    count = 0
    for field, value in message.ListFields():
        items = value if field.is_repeated else [value]
        count += len(items) + (sum(map(values_of, items)) if field.message_type else 0)
    return count


@seeded
@given(requests)
def test_a_request_passes_at_its_count_and_not_below(request):
    data, count = request.SerializeToString(), values_of(request)
    check_proto_values(data, type(request), Limits(request_values=count))
    with pytest.raises(TooLargeError):
        check_proto_values(data, type(request), Limits.model_construct(request_values=count - 1))


@seeded
@given(st.binary(min_size=12) | requests.map(lambda request: request.SerializeToString()[:-1]))
def test_no_bytes_slip_more_values_past_the_count(data):
    with suppress(TooLargeError, DecodeError):
        check_proto_values(data, pb.GenerateRequest, Limits(request_values=8))
        assert values_of(pb.GenerateRequest.FromString(data)) <= 8


def test_empty_lists_count_too():
    empty_list = pb.ListRunsRequest(statuses=[1]).SerializeToString()[:1] + b"\0"
    with pytest.raises(TooLargeError):
        check_proto_values(empty_list * 9, pb.ListRunsRequest, Limits(request_values=8))
