"""The flows of bench_flows on 100,000 rows against 10,000."""

from tests.benchmarks import bench_flows


def run(report):
    bench_flows.run(report, sizes=(10_000, 100_000))
