"""Exit and fork."""

import os

import pytest
from frameworks import need, run_python

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.mark.parametrize("module", ["numpy", "cupy"])
def test_arrays_that_live_until_exit(module):
    need(module, module == "cupy")
    run_python(f"""
        import restride, {module} as lib
        kept = restride.from_dlpack(lib.ones(1 << 24))
        capsule = kept.__dlpack__()
        for _ in range(20):
            restride.copyto(kept, lib.zeros(1 << 24)[::-1])""")


def test_a_daemon_thread_may_be_in_a_producer_at_exit():
    for _ in range(6):
        run_python("""
            import threading, time, numpy as np, restride
            class Slow:
                def __del__(self):
                    time.sleep(0.0005)
                def __dlpack_device__(self):
                    return 1, 0
                def __dlpack__(self, **options):
                    time.sleep(0.0005)
                    return np.ones(4).__dlpack__()
            def loop():
                while True:
                    restride.copyto(np.zeros(4), Slow())
                    restride.from_dlpack(Slow()).view(np.dtype("i8"))
            for _ in range(4):
                threading.Thread(target=loop, daemon=True).start()
            time.sleep(0.02)""")


def test_an_exit_handler_may_wait_for_a_daemon_thread():
    run_python("""
        import atexit, queue, threading
        jobs = queue.Queue()
        atexit.register(lambda: (jobs.put(1), jobs.join()))
        import numpy as np, restride
        def work():
            restride.copyto(np.zeros(4), jobs.get())
            jobs.task_done()
        threading.Thread(target=work, daemon=True).start()""")


@forks
def test_a_child_that_is_forked_during_a_run_can_copy():
    run_python("""
        import os, signal, sys, threading, numpy as np, restride
        dst, src = np.zeros((1024, 1024)), np.ones((1024, 1024)).T
        batch = restride.Batch([dst], [src])
        def loop():
            while True:
                batch.run()
        threading.Thread(target=loop, daemon=True).start()
        for _ in range(10):
            if os.fork() == 0:
                signal.alarm(4)
                dst[...] = 0
                batch.run()
                restride.copyto(src, dst)
                sys.exit(int(not dst.all()))
            assert os.wait()[1] == 0""")


@forks
def test_a_child_of_a_process_that_used_a_gpu_exits_cleanly():
    need("numpy", gpu=True)
    run_python("""
        import os, signal, sys, numpy as np, restride
        kept = restride.empty(1 << 20, device="cuda")
        restride.copyto(restride.empty(1 << 20, device="pinned"), kept, stream=0)
        if os.fork() == 0:
            signal.alarm(4)
            restride.copyto(np.zeros(3), np.ones(3))
            try:
                kept.copy()
            except RuntimeError as error:
                sys.exit(int("forked" not in str(error)))
            sys.exit(2)
        assert os.wait()[1] == 0""")
