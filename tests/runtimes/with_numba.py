import sys
import time

import numba


@numba.njit
def hot(n):
    total = 0
    for i in range(n):
        total = (total * 31 + i) % 1009
    return total


print(hot(9), flush=True)
end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    hot(1000000)
sys.exit(3)
