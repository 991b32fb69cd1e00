"""A message arrives as it was sent, with the same types."""

from hypothesis import given, settings, strategies as st

from commsim.errors import InputError, InternalError, ShortageError
from commsim.log.records import Chunk
from commsim.machine.device import Arrival
from commsim.memory.footprint import Bursts
from commsim.memory.stores import Fetched
from commsim.runtime.messages import GroupGrant, GroupRequest, Report, Resume
from commsim.waits.rule import Answer

numbers, data = st.integers(-(2**63), 2**63 - 1), st.binary(max_size=8)
texts = st.text(st.sampled_from("aé\udc80"), max_size=4)  # with a byte of a file name that is not UTF-8
tuples = st.lists(numbers, max_size=3).map(tuple)
bursts = st.builds(Bursts, numbers, numbers, numbers, numbers)
reports = st.builds(
    Report,
    chunk=st.builds(lambda rank, records: Chunk(rank, records=records), numbers, data),
    stores=data,
    arrivals=st.lists(st.builds(Arrival, numbers, numbers), max_size=2),
    group=st.none() | st.builds(GroupRequest, tuples, texts, numbers),
    sleepers=st.dictionaries(numbers, st.lists(bursts, max_size=2), max_size=2),
    paused=st.dictionaries(numbers, bursts, max_size=2),
    answers=st.dictionaries(numbers, st.builds(Answer, st.booleans(), st.booleans()), max_size=2),
    error=st.none() | st.builds(InputError, texts) | st.builds(ShortageError, texts) | st.builds(InternalError, texts),
)
resumes = st.builds(
    Resume,
    fetched=st.dictionaries(numbers, st.builds(Fetched, data, numbers), max_size=2),
    wake=tuples,
    released=tuples,
    group=st.none() | st.builds(GroupGrant, numbers, tuples),
    before_stores=st.dictionaries(numbers, data, max_size=2),
)


@settings(derandomize=True, deadline=None, database=None)
@given(reports | resumes)
def test_a_message_survives_packing(message):
    assert repr(type(message).unpack(message.pack())) == repr(message)
