"""The subprocess of `describe_in_subprocess`: `python -m mixcount.backends.probe NAME OPTIONS OUTPUT_FILE`."""

import json
import os
import sys
from pathlib import Path

from mixcount.backends.description import describe_in_process

if __name__ == "__main__":
    _, name, options_json, output_file = sys.argv
    description = describe_in_process(name, json.loads(options_json), check_external=True)
    Path(output_file).write_text(description.model_dump_json(), encoding="utf-8")
    os._exit(0)  # without waiting for threads that the backend started
