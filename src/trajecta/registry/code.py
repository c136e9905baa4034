"""What identifies the code and the settings of a run, and the person who acts."""

import getpass
import os
import platform
import subprocess
import tempfile
from hashlib import sha256
from pathlib import Path
from typing import Any

from trajecta.installation import describe_environment
from trajecta.locations import FAMILIES, PIPELINES

# Only what shapes a result: a notebook or a note elsewhere in the workspace may name people.
SHAPING = ("conf/base", "dvc.yaml", "pyproject.toml", "src", FAMILIES, PIPELINES)
SECRETS = ":(exclude)conf/*credentials*"


def describe_code(workspace: Path) -> tuple[dict[str, Any], bytes]:
    """The workspace's commit and the installed software, and any uncommitted change as a patch."""
    commit = git(workspace, "rev-parse", "--verify", "HEAD").decode().strip() or None
    patch = _uncommitted(workspace) if commit else b""
    return {
        "commit": commit,
        "uncommitted": sha256(patch).hexdigest() if patch else None,
        **describe_environment(),
    }, patch


def author(workspace: Path | None) -> str:
    """Who is acting: git's user.email, or else the login and the machine."""
    email = git(workspace, "config", "user.email").decode().strip()
    return email or f"{getpass.getuser()}@{platform.node()}"


def git(folder: Path | None, *arguments: str, **variables: str) -> bytes:
    """The command's output; empty if it failed, as it does outside a repository."""
    done = subprocess.run(
        ["git", *arguments], cwd=folder, env=os.environ | variables, capture_output=True
    )
    return b"" if done.returncode else done.stdout


def _uncommitted(workspace: Path) -> bytes:
    """New files count too. They are staged in an index of our own, leaving the user's alone."""
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        git(workspace, "read-tree", "HEAD", **index)
        new = git(workspace, "ls-files", "-z", "-o", "--exclude-standard", *SHAPING, **index)
        if new:
            names = os.fsdecode(new).split("\0")[:-1]
            git(workspace, "--literal-pathspecs", "add", "--intent-to-add", "--", *names, **index)
        options = ("--patch", "--binary", "--relative")
        return git(workspace, "diff-index", *options, "HEAD", "--", *SHAPING, SECRETS, **index)
