"""The modules that reading a file imports."""

import subprocess
import sys

from input_data import format_rows


def test_reading_a_small_file_imports_neither_pandas_nor_pyarrow(tmp_path):
    (tmp_path / "t.csv").write_text("name,len\n" + format_rows("s{i},{x}"))
    script = (
        "import sys; from mixcount.preprocessing.loading import *; "
        "read_datasets(sys.argv[1], DataOptions(), 't'); print(*sys.modules)"
    )
    module_names = subprocess.check_output([sys.executable, "-c", script, tmp_path / "t.csv"], text=True)
    assert not {"pandas", "pyarrow"} & set(module_names.split())
