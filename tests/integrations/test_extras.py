import importlib
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("extra", "module_name"), [("langchain", "langchain_core"), ("haystack", "haystack")]
)
def test_missing_extra_is_named(extra, module_name, monkeypatch):
    monkeypatch.setitem(sys.modules, module_name, None)
    monkeypatch.delitem(sys.modules, f"qa_models.integrations.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install '\.\[{extra}\]'"):
        importlib.import_module(f"qa_models.integrations.{extra}")


def test_frameworks_are_imported_only_on_use():
    script = "import sys, launch.mcp, qa_models.integrations; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "qa_models.integrations" in module_names
    assert {"haystack", "langchain_core", "mcp"}.isdisjoint(module_names)
