"""Prints a Perfetto file as JSON, having decoded it with Perfetto's own protos.

Fails on a reference to what the file has not defined, and on a slice that lacks either end.
"""

import importlib
import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

# The generated module has no types, and neither has what it decodes.
protos = importlib.import_module("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
Event = protos.TrackEvent
Row = dict[str, Any]


class Reader:
    def __init__(self) -> None:
        self.interned: dict[tuple[str, int], str] = {}
        self.tracks: dict[int, Row] = {}
        self.events: list[tuple[int, Row]] = []

    def add(self, packet: Any) -> None:
        if packet.sequence_flags & protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
            self.interned.clear()
        for table, entries in packet.interned_data.ListFields():
            for entry in entries:
                text = entry.name if hasattr(entry, "name") else entry.str.decode()
                self.interned[table.name, entry.iid] = text
        if packet.HasField("track_descriptor"):
            self.describe(packet.track_descriptor)
        if packet.HasField("track_event"):
            self.events.append((packet.track_event.type, self.row(packet)))

    def describe(self, track: Any) -> None:
        known = self.tracks.get(track.uuid) or self.tracks.get(track.parent_uuid) or {}
        self.tracks[track.uuid] = {
            "lane": track.uuid,
            "track": track.name or track.thread.thread_name or known.get("track"),
            "pid": track.process.pid or known.get("pid"),
            "process": track.process.process_name or known.get("process"),
        }

    def row(self, packet: Any) -> Row:
        event = packet.track_event
        categories = [self.interned["event_categories", iid] for iid in event.category_iids]
        return self.tracks[event.track_uuid] | {
            "start": packet.timestamp,
            "name": self.name("event_names", event),
            "interned": bool(event.name_iid),
            "category": ",".join([*categories, *event.categories]),
            "flows": list(event.flow_ids),
            "args": dict(map(self.annotation, event.debug_annotations)),
            "value": event.counter_value or event.double_counter_value or 0,
        }

    def name(self, table: str, owner: Any) -> str:
        return self.interned[table, owner.name_iid] if owner.name_iid else str(owner.name)

    def annotation(self, annotation: Any) -> tuple[str, Any]:
        field = annotation.WhichOneof("value")
        value = getattr(annotation, field)
        if field == "string_value_iid":
            value = self.interned["debug_annotation_string_values", value]
        return self.name("debug_annotation_names", annotation), value

    def finish(self) -> dict[str, list[Row]]:
        """Pairs each end with the latest beginning on its track, in order of time."""
        slices, counters = [], []
        stacks: dict[int, list[Row]] = defaultdict(list)
        for kind, row in sorted(self.events, key=lambda event: event[1]["start"]):
            stack = stacks[row["lane"]]
            if kind == Event.TYPE_COUNTER:
                counters.append(row)
            elif kind == Event.TYPE_SLICE_END:
                stack.pop()["end"] = row["start"]
            else:
                row |= {"depth": len(stack), "end": row["start"]}
                row["instant"] = kind == Event.TYPE_INSTANT
                slices.append(row)
                if kind == Event.TYPE_SLICE_BEGIN:
                    stack.append(row)
        assert not any(stacks.values()), "a slice has no end"
        return {"slices": slices, "counters": counters}


def main() -> None:
    reader = Reader()
    for packet in protos.Trace.FromString(Path(sys.argv[1]).read_bytes()).packet:
        reader.add(packet)
    print(json.dumps(reader.finish()))


if __name__ == "__main__":
    main()
