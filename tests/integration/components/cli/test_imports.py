import subprocess
import sys

from synthetic import DAYS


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


def test_a_deferred_module_loads_when_it_is_used_and_not_before():
    code = """
from labelmill.integrations.process import claim_process, quick_imports

claim_process()
with quick_imports(deferred=["colorsys", "wave"]):
    import colorsys, wave
    from wave import Wave_read
loaded = {"colorsys", "wave"} & set(sys.modules)
print(loaded, Wave_read is sys.modules["wave"].Wave_read, colorsys.rgb_to_hsv(0, 0, 1)[2])
"""
    assert printed(code) == "{'wave'} True 1"


def test_a_whole_day_loads_no_scipy_stats_and_scikit_learn_can_still_use_it(project):
    project.write_day(DAYS[0], rows=300)
    code = f"""
from labelmill.cli import main
sys.argv = ["labelmill", "run", "--date", "{DAYS[0]}", "-c", "{project.path}"]
try:
    main()
except SystemExit as end:
    was_loaded = "scipy.stats" in sys.modules
    from sklearn.impute import SimpleImputer
    print(end.code, was_loaded, SimpleImputer(strategy="most_frequent").fit([[1], [2], [2]]).statistics_)
"""
    assert printed(code) == "0 False [2.]"
