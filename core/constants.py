"""Facts that several parts of the engine need, and that cost nothing to import."""

import os

#: The cores that this process may use, which a container or a scheduler may limit.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
#: Along a meridian, near enough for margins and tolerances.
METRES_A_DEGREE = 111_320
