"""Runs many files in one start of CNTK 2.7, under its own Python 3.6.

    python cntk_batch.py ORACLES_FOLDER JOBS.json

Each job is the command line of cntk_eval.py. Prints each job's error, or null, as JSON.
"""

import importlib
import json
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
oracle = importlib.import_module("cntk_eval")
errors = []
for job in json.loads(Path(sys.argv[2]).read_text("utf-8")):
    sys.argv[1:] = job
    try:
        oracle.main()
        errors.append(None)
    except (Exception, SystemExit) as error:
        errors.append(str(error).split("[CALL STACK]")[0])
print("\n" + json.dumps(errors))
