"""Makes, runs and drops functions without end, for a fifth of the time."""

import itertools
import time

for serial in itertools.count():
    exec(f"def made{serial}():\n  x = 0\n  for i in range(10000): x += i\nmade{serial}()", {})
    if serial % 30 == 0:
        time.sleep(0.06)
