"""The migration of bench_migration on 100,000 nodes."""

from tests.benchmarks import bench_migration


def run(report):
    bench_migration.run(report, nodes=100_000)
