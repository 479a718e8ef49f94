"""measure.py for one rank of a data-parallel job. scaling.py starts this under mpirun."""

import importlib
import json
import os
import sys

from measure import timed_rounds

if __name__ == "__main__":
    framework, name, options = sys.argv[1:]
    module = importlib.import_module(f"{framework}_steps")
    rank = module.build_rank(name, **json.loads(options))
    figures = next(timed_rounds(module, name, rank.step))
    figures["optimizer_bytes"] = rank.optimizer_bytes()
    if os.environ["OMPI_COMM_WORLD_RANK"] == "0":  # Each step waits for all ranks.
        print(json.dumps(figures))
