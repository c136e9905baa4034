import subprocess
import sys

from trajecta.workspace.scratch import remove_abandoned

HOLD = """
import pathlib, sys
from trajecta.workspace.scratch import scratch_workspace
with scratch_workspace(pathlib.Path(sys.argv[1])) as scratch:
    (scratch / "visits.csv").write_text("a person")
    print(flush=True)
    input()
"""


def test_a_killed_commands_copy_of_the_data_is_kept_while_it_lives_and_then_removed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes) as process:
        process.stdout.readline()
        remove_abandoned(tmp_path)
        assert list(tmp_path.rglob("visits.csv"))
        process.kill()
    remove_abandoned(tmp_path)
    assert not list(tmp_path.rglob("visits.csv"))
