"""Time pyseqlab beside its peers in one process, and print the ratios. No benchmark fails on a time."""

import os
import time
from pathlib import Path

import pytest

for variable in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

RATIOS = []
FIGURES = []


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="one round each, without the slow benchmarks")
    parser.addoption("--markdown", type=Path, metavar="FILE", help="also write the tables to this file")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes more than a few seconds; left out by --quick")
    config.option.benchmark_quiet = True  # The plugin's own table would repeat ours, without the peers.


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def best_seconds(call, rounds, patience):
    """The best of `rounds` timings, or of fewer once they have taken `patience` seconds."""
    timings = []
    while len(timings) < rounds and sum(timings) < patience:
        began = time.perf_counter()
        call()
        timings.append(time.perf_counter() - began)
    return min(timings)


@pytest.fixture
def compare(benchmark, request):
    """compare(ours, {"peer": call}, target=10) adds a row per peer, and returns what `ours` returned.

    `target` is the ratio to reach. `count` is the number of tokens or documents in one call, for a rate.
    With `fastest_only`, the other peers are timed but get no row.
    """

    def run(ours, peers, *, target=2, count=None, rounds=7, patience=10, fastest_only=False):
        rounds = 1 if request.config.getoption("--quick") else rounds
        result = benchmark.pedantic(ours, rounds=rounds)
        seconds = benchmark.stats.stats.min
        timings = sorted((best_seconds(call, rounds, patience), name) for name, call in peers.items())
        for peer_seconds, peer in timings[:1] if fastest_only else timings:
            benchmark.extra_info[peer] = {"seconds": peer_seconds, "ratio": peer_seconds / seconds}
            RATIOS.append((row_name(request), seconds, count, peer, peer_seconds, target))
        return result

    return run


@pytest.fixture
def record(request):
    """record("accuracy", 95.7, at_least=95.6) adds a row for a figure that is not a time."""

    def add(name, value, *, at_least=None, at_most=None):
        FIGURES.append((f"{row_name(request)}: {name}", value, at_least, at_most))

    return add


def row_name(request):
    return request.node.name.removeprefix("test_").replace("[", " (").replace("]", ")")


def verdict(target, short):
    return f"{target}, short" if short else target


def ratio_rows():
    yield "Benchmark", "ms", "Per second", "Peer", "Its ms", "Ratio", "Target"
    for name, seconds, count, peer, peer_seconds, target in RATIOS:
        ratio, rate = peer_seconds / seconds, f"{count / seconds:,.0f}" if count else ""
        goal = verdict(f"{target:g}x", ratio < target)
        yield name, f"{seconds * 1e3:,.2f}", rate, peer, f"{peer_seconds * 1e3:,.2f}", f"{ratio:,.2f}x", goal


def figure_rows():
    yield "Benchmark", "Value", "Target"
    for name, value, at_least, at_most in FIGURES:
        goal = ""
        if at_least is not None:
            goal = verdict(f"at least {at_least:g}", value < at_least)
        elif at_most is not None:
            goal = verdict(f"at most {at_most:g}", value > at_most)
        yield name, f"{value:.4g}", goal


def markdown(rows, sides):
    """A table that also lines up as plain text. `sides` has < or > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * (width - 1) + "-:"[side == ">"] for width, side in zip(widths, sides, strict=True)]
    line = "| " + " | ".join(map("{{:{}{}}}".format, sides, widths)) + " |"
    return "\n".join(line.format(*row) for row in [rows[0], rule, *rows[1:]])


def pytest_terminal_summary(terminalreporter, config):
    import cpuinfo

    from pyseqlab import cpu_target

    tables = (list(ratio_rows()), "<>><>><"), (list(figure_rows()), "<><")
    parts = [f"{cpuinfo.get_cpu_info().get('brand_raw')}, {cpu_target()}"]
    report = "\n\n".join(parts + [markdown(rows, sides) for rows, sides in tables if len(rows) > 1])
    terminalreporter.section("benchmarks")
    terminalreporter.write_line(report)
    if path := config.getoption("--markdown"):
        path.write_text(report + "\n", encoding="utf-8")
