"""Move the clock of every Python that starts, since the daily run judges whatever is yesterday."""

import os
import time

import time_machine

time_machine.travel(time.time() + float(os.environ["BENCH_CLOCK_SHIFT"])).start()
