import json

import pytest
from harness import write

from npubuild.core import store
from npubuild.engine.records import Record, new_record


def test_a_stored_record_is_read_back(tmp_path):
    record = new_record({"a": "b"}) | {"published": {"any": [1, {"thing": None}]}, "pins": {"s": {"k": "v"}}}
    store.save(tmp_path / "record.json", record)
    assert store.load_as(tmp_path / "record.json", Record) == record


@pytest.mark.parametrize(
    "change", [{"key": 1}, {"inputs": {"a": 1}}, {"made": "path"}, {"pins": {"s": []}}, {"notes": None}]
)
def test_a_record_of_another_shape_counts_as_none(tmp_path, change):
    path = write(tmp_path / "record.json", json.dumps({"format": 1, **new_record({}), **change}))
    assert store.load_as(path, Record) is None
