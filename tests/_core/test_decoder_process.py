"""The decoder in a process: threads, forks, Ctrl-C, memory and the choice of CPU target."""

import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyseqlab as sl
from tests.oracles import every_target, plain_viterbi

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, POSIX signals or getrusage")


def run(program, **environment):
    """Run a program in a process of its own. The timeout turns a hang into a failure."""
    program = "import numpy as np, pyseqlab as sl\n" + textwrap.dedent(program)
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


def test_threads_share_a_decoder_from_its_first_call():
    random = np.random.default_rng(0)
    A, B = random.normal(size=(150, 150)), 2 * random.normal(size=(300, 150))
    expected, marginals = plain_viterbi(A, B), sl.Decoder(A).marginals(B)
    together = threading.Barrier(4)

    def use(decoder):
        together.wait()
        return decoder.viterbi(B), decoder.marginals(B)

    with ThreadPoolExecutor(4) as pool:
        for _ in range(5):
            for (path, score), found in pool.map(use, [sl.Decoder(A)] * 4):
                assert (path.tolist(), score) == expected
                assert np.array_equal(found, marginals)


@posix_only
def test_a_decoder_works_after_a_fork():
    result = run("""
        import os
        random = np.random.default_rng(0)
        decoder, B = sl.Decoder(random.normal(size=(50, 50))), 5 * random.normal(size=(400, 20, 50))
        expected = decoder.viterbi_batch(B, n_jobs=2)[0]
        if os.fork() == 0:
            os._exit(7 if (decoder.viterbi_batch(B, n_jobs=2)[0] == expected).all() else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert result.stdout == "7\n", result.stderr


@posix_only
def test_ctrl_c_stops_calls_that_would_take_many_minutes():
    result = run("""
        import signal, threading
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        decoder, B = sl.Decoder(np.zeros((2000, 2000))), np.broadcast_to(0.0, (4, 2_000_000, 2000))
        for call in [
            lambda: decoder.viterbi(B[0]),
            lambda: decoder.viterbi_batch(B, n_jobs=2),
            lambda: decoder.log_partition(B[0]),
            lambda: decoder.nbest(B[0, :40_000], 2),
        ]:
            signal.setitimer(signal.ITIMER_REAL, 0.15)
            try:
                call()
            except KeyboardInterrupt:
                print("stopped", threading.active_count())
    """)
    assert result.stdout == "stopped 1\n" * 4, result.stderr


def test_the_environment_chooses_the_cpu_target():
    assert run("print(sl.cpu_target())", PYSEQLAB_CPU="portable").stdout == "portable\n"
    assert "(PYSEQLAB_CPU) must be one of" in run("", PYSEQLAB_CPU="abacus").stderr


@pytest.mark.parametrize("K", [3, 10, 17, 45, 70])
@pytest.mark.parametrize(
    "token", [str, lambda word: {"word": str(word), "size": word / 7}], ids=["words", "values"]
)
def test_every_cpu_target_trains_the_same_tagger(K, token):
    words = np.random.default_rng(K).integers(300, size=(60, 8))
    sentences = [[token(word) for word in row] for row in words.tolist()]
    tags = (words.cumsum(axis=1) % K).astype(str).tolist()
    results = []
    for _ in every_target():
        tagger = sl.PerceptronTagger(passes=2).fit(sentences, tags)
        results.append((tagger.factor_scores(sentences[0])[1].tobytes(), tagger.predict(sentences)))
    assert all(result == results[0] for result in results)
