#!/usr/bin/env python3
"""Has outside tools read each export back, and compares their totals with zonetop's report.

Usage: tests/exports/read_back.py ZONETOP TRACE... [--spark]

It needs the packages of requirements.txt, and `go` and `inferno-flamegraph` on PATH. The fleet query
of docs/export.md is run on DuckDB and, with --spark, on Spark too.
"""

import argparse
import contextlib
import importlib
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# What was compared, what the outside tool found, and what zonetop reports.
Comparison = tuple[str, object, object]

# These ship no types, or only some.
duckdb: Any = importlib.import_module("duckdb")
perfetto: Any = importlib.import_module("perfetto.protos.perfetto.trace.perfetto_trace_pb2")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


class Trace:
    def __init__(self, zonetop: Path, path: Path) -> None:
        self.zonetop, self.path = zonetop, path
        self.report = json.loads(output(zonetop, "report", path, "--format", "json"))
        self.phases = self.report["phases"]
        self.time_ns = sum(row["self_ns"] for row in self.phases)
        self.bytes = sum(row["total_bytes"] or 0 for row in self.phases if len(row["path"]) == 1)

    def export(self, form: str, name: str, *options: str) -> str:
        output(self.zonetop, "export", self.path, "--format", form, "-o", name, *options)
        return name

    def by_path(self, key: str) -> dict[str, int]:
        return {" > ".join(row["path"]): row[key] for row in self.phases if row[key]}


def read_perfetto(trace: Trace) -> Iterator[Comparison]:
    packets = perfetto.Trace.FromString(Path(trace.export("perfetto", "out")).read_bytes()).packet
    names: dict[int, str] = {}
    keys: dict[int, str] = {}
    tracks: dict[int, str] = {}
    levels: dict[int, int] = {}
    stacks: dict[int, list[tuple[str, int]]] = defaultdict(list)
    sums: dict[str, Counter[str]] = defaultdict(Counter)
    peak = 0
    for packet in packets:
        names.update((name.iid, name.name) for name in packet.interned_data.event_names)
        keys.update((key.iid, key.name) for key in packet.interned_data.debug_annotation_names)
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor.name
        event = packet.track_event
        stack = stacks[event.track_uuid]
        if event.type == event.TYPE_SLICE_BEGIN:
            stack.append((names[event.name_iid], packet.timestamp))
        elif event.type == event.TYPE_SLICE_END:
            path = " > ".join(name for name, _ in stack)
            sums["count"][path] += 1
            sums["time_ns"][path] += packet.timestamp - stack.pop()[1]
            for argument in event.debug_annotations:
                sums[keys[argument.name_iid]][path] += argument.int_value
        elif event.type == event.TYPE_COUNTER and tracks[event.track_uuid] == "zones used":
            levels[event.track_uuid] = event.counter_value
            peak = max(peak, sum(levels.values()))
    for key in ("count", "time_ns", "total_bytes"):
        yield f"perfetto {key}", dict(+sums[key]), trace.by_path(key)
    yield "perfetto peak", peak, trace.report["peak"]["bytes"] or 0


def read_pprof(trace: Trace) -> Iterator[Comparison]:
    file = trace.export("pprof", "out")
    for kind, unit, right in (("time", "ns", trace.time_ns), ("zone_bytes", "B", trace.bytes)):
        if right:
            top = output("go", "tool", "pprof", "-top", "-sample_index", kind, "-unit", unit, file)
            yield f"pprof {kind}", re.findall(rf"of (\d+){unit} total", top), [str(right)]


def read_folded(trace: Trace) -> Iterator[Comparison]:
    for weight, right in (("time", trace.time_ns), ("bytes", trace.bytes)):
        if right:
            graph = output("inferno-flamegraph", trace.export("folded", "out", "--weight", weight))
            yield f"inferno {weight}", re.findall(r'total_samples="(\d+)"', graph), [str(right)]


def read_parquet(trace: Trace, name: str) -> Iterator[Comparison]:
    file = trace.export("parquet", f"farm/{name}.parquet", "--run", name)
    totals = {"count": "count(*)", "peak_bytes": "max(peak_bytes)"}
    for key in ("count", "time_ns", "self_ns", "total_bytes", "peak_bytes", "heap_total_bytes"):
        total = totals.get(key, f"sum({key})")
        query = f"SELECT path, {total} FROM '{file}' GROUP BY path HAVING {total} > 0"
        yield f"duckdb {key}", dict(duckdb.sql(query).fetchall()), trace.by_path(key)


def query_fleet(with_spark: bool) -> Iterator[Comparison]:
    manual = (Path(__file__).parent / "../../docs/export.md").read_text()
    duckdb_view, spark_view, query = re.findall(r"```sql\n(.*?);\n```", manual, re.DOTALL)
    duckdb.sql(duckdb_view)
    rows = duckdb.sql(query).fetchall()
    yield "the fleet query finds rows", len(rows) > 0, True
    if with_spark:
        builder = importlib.import_module("pyspark.sql").SparkSession.builder.master("local[1]")
        settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
        spark = builder.config(map=settings).getOrCreate()
        spark.sql(spark_view)
        yield "Spark agrees with DuckDB", [tuple(row) for row in spark.sql(query).collect()], rows


def compare(zonetop: Path, paths: list[Path], with_spark: bool) -> Iterator[Comparison]:
    Path("farm").mkdir()
    for number, path in enumerate(paths):
        trace = Trace(zonetop, path)
        readers = read_perfetto(trace), read_pprof(trace), read_folded(trace)
        for reader in (*readers, read_parquet(trace, f"run-{number}")):
            yield from ((f"{path.name}: {what}", found, right) for what, found, right in reader)
    yield from query_fleet(with_spark)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zonetop", type=lambda name: Path(name).resolve())
    parser.add_argument("traces", type=lambda name: Path(name).resolve(), nargs="+")
    parser.add_argument("--spark", action="store_true")
    arguments = parser.parse_args()
    outcomes = Counter[bool]()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for what, found, right in compare(arguments.zonetop, arguments.traces, arguments.spark):
            outcomes[found == right] += 1
            if found != right:
                print(f"{what}: got {found!r:.300}, expected {right!r:.300}")
    print(f"{outcomes[True]} passed, {outcomes[False]} failed")
    return int(outcomes[False] > 0)


if __name__ == "__main__":
    sys.exit(main())
