"""Time pyseqlab beside its peers in one process, and print the ratios. No benchmark fails on a time."""

import os
import time

import pytest

for variable in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

RATIOS = []
FIGURES = []


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="one round each, without the slow benchmarks")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes more than a few seconds; left out by --quick")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def best_seconds(call, rounds):
    """The best of `rounds` timings, or of fewer once they have taken ten seconds."""
    timings = []
    while len(timings) < rounds and sum(timings) < 10:
        began = time.perf_counter()
        call()
        timings.append(time.perf_counter() - began)
    return min(timings)


@pytest.fixture
def compare(benchmark, request):
    """compare(ours, {"peer": call}, target=10) adds a row per peer, and returns what `ours` returned.

    `target` is the ratio to reach, or a dict of them by peer. `count` is the number of tokens or documents
    in one call, which gives a rate.
    """

    def run(ours, peers, *, target=2, count=None, rounds=7):
        rounds = 1 if request.config.getoption("--quick") else rounds
        result = benchmark.pedantic(ours, rounds=rounds)
        seconds = benchmark.stats.stats.min
        for name, call in peers.items():
            peer_seconds = best_seconds(call, rounds)
            goal = target[name] if isinstance(target, dict) else target
            benchmark.extra_info[name] = {"seconds": peer_seconds, "ratio": peer_seconds / seconds}
            RATIOS.append((row_name(request), seconds, count, name, peer_seconds, goal))
        return result

    return run


@pytest.fixture
def record(request):
    """record("accuracy", 95.7, at_least=95.6) adds a row for a figure that is not a time."""

    def add(name, value, *, at_least=None, at_most=None):
        FIGURES.append((f"{row_name(request)}: {name}", value, at_least, at_most))

    return add


def row_name(request):
    return request.node.name.removeprefix("test_")


def pytest_terminal_summary(terminalreporter):
    import cpuinfo

    from pyseqlab import cpu_target

    write = terminalreporter.write_line
    terminalreporter.section(f"{cpuinfo.get_cpu_info().get('brand_raw')}, {cpu_target()}")
    if RATIOS:
        write(f"{'':52}{'ms':>10}{'per second':>13}  {'peer':24}{'its ms':>10}{'ratio':>9}{'target':>8}")
    for name, seconds, count, peer, peer_seconds, target in RATIOS:
        ratio = peer_seconds / seconds
        rate = f"{count / seconds:,.0f}" if count else ""
        write(
            f"{name:52}{seconds * 1e3:10.2f}{rate:>13}  {peer:24}{peer_seconds * 1e3:10.2f}"
            f"{ratio:8.2f}x{target:7g}x{'  short' if ratio < target else ''}"
        )
    for name, value, at_least, at_most in FIGURES:
        goal, short = "", False
        if at_least is not None:
            goal, short = f"  at least {at_least:g}", value < at_least
        elif at_most is not None:
            goal, short = f"  at most {at_most:g}", value > at_most
        write(f"{name:75}{value:10.4g}{goal}{'  short' if short else ''}")
