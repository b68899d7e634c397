"""Reads seeded damaged copies of a folder's files, under a cap on memory and time, and counts the outcomes."""

import json
import random
import resource
import signal
import sys
from collections import Counter
from pathlib import Path

from echokeyframe import EchoKeyframeError
from echokeyframe.loading import ReadOptions, load_source
from echokeyframe.preprocessing import Preprocessing

resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
outcomes = Counter()
for path in sorted(Path(sys.argv[1]).iterdir()):
    for trial in range(int(sys.argv[2])):
        rng, data = random.Random(f"{path.name} {trial}"), bytearray(path.read_bytes())
        if trial % 4 == 0:
            del data[rng.randrange(len(data)) :]
        else:
            # Most of what can go wrong is in the headers.
            reach = rng.choice([min(1500, len(data)), len(data)])
            for _ in range(rng.choice([1, 4, 30])):
                data[rng.randrange(reach)] = rng.choice([0, 255, rng.randrange(256)])
        print(path.name, trial, file=sys.stderr)
        signal.alarm(20)
        try:
            load_source(bytes(data), ReadOptions(), Preprocessing())
            outcomes["clip"] += 1
        except EchoKeyframeError as error:
            outcomes["out of memory" if "not enough memory" in str(error) else "error"] += 1
print(json.dumps(outcomes))
