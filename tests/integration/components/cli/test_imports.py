import subprocess
import sys


def printed(code):
    return subprocess.check_output([sys.executable, "-c", f"import gc, sys\n{code}"], text=True).splitlines()[-1]


def test_the_command_starts_without_what_only_some_commands_need():
    unneeded = {"labelmill.notebook", "pandas", "scipy", "duckdb", "fastapi", "jinja2", "tensorflow"}
    code = f"""
from labelmill.cli import main
sys.argv = ["labelmill", "--help"]
try:
    main()
finally:
    print({unneeded} & set(sys.modules), gc.isenabled())
"""
    assert printed(code) == "set() True"


def test_modules_are_hidden_only_in_our_own_process_and_only_for_a_while():
    code = """
from labelmill.integrations.process import claim_process, quick_imports

def imports(name):
    try:
        return bool(__import__(name))
    except ImportError:
        return False

with quick_imports(without=["colorsys"]):
    as_a_library = imports("colorsys") and gc.isenabled()
claim_process()
with quick_imports(without=["colorsys", "wave"]):
    loaded_before, hidden = imports("colorsys"), not imports("wave")
print(as_a_library, loaded_before, hidden, imports("wave"), gc.isenabled())
"""
    assert printed(code) == "True True True True True"
