"""Wall time and peak memory of `preflab run` with the given arguments, kernels included."""

import contextlib
import sys
import time

import psutil

started, peak = time.perf_counter(), 0
runner = psutil.Popen([sys.executable, "-m", "preflab", "run", *sys.argv[1:]])
while runner.poll() is None:
    with contextlib.suppress(psutil.NoSuchProcess):
        # Resident sizes count shared libraries once for each process, so their sum errs high.
        peak = max(peak, sum(p.memory_info().rss for p in [runner, *runner.children(recursive=True)]))
    time.sleep(0.5)
print(f"{time.perf_counter() - started:.0f} s, {peak / 1e9:.2f} GB at the peak")
sys.exit(runner.returncode)
