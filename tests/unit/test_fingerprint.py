"""A fit's fingerprint covers the code and data files that it depends on, and no others."""

import pytest

from mixcount import imports
from mixcount.backends.fingerprint import FIT_CODE, REPORT_CODE, VERDICT_CODE, find_library_files
from mixcount.paths import PACKAGE

FIT_ENTRY_POINTS = [PACKAGE / name for name in FIT_CODE]


def test_verdict_code_is_separate_from_fit_code_and_templates():
    verdict_files = find_library_files(PACKAGE / name for name in VERDICT_CODE)
    assert PACKAGE / "execution/evaluation.py" in verdict_files - find_library_files(FIT_ENTRY_POINTS)
    assert verdict_files.isdisjoint(PACKAGE.glob("report/templates/*"))


def test_templates_affect_only_the_report():
    templates = set(PACKAGE.glob("report/templates/*"))
    assert templates and templates <= find_library_files(PACKAGE / name for name in REPORT_CODE)
    assert templates.isdisjoint(find_library_files(FIT_ENTRY_POINTS))


@pytest.mark.parametrize("data_file", ["used/model.json", "used/model.txt", "used/tables/weights.csv"])
def test_data_files_beside_an_imported_module_are_covered(tmp_path, monkeypatch, data_file):
    package = tmp_path / "mixcount"
    expected_files = {
        "entry/main.py": "from mixcount.used.rule import decide",
        "used/rule.py": "",
        data_file: "",
    }
    unrelated_files = [
        "used/other.py",
        "used/__pycache__/rule.pyc",
        "used/sub/__init__.py",
        "used/sub/a.json",
        "b/c.json",
    ]
    for name, text in (expected_files | dict.fromkeys(unrelated_files, "")).items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    monkeypatch.setattr(imports, "PACKAGE", package)
    assert find_library_files([package / "entry/main.py"]) == {package / name for name in expected_files}
