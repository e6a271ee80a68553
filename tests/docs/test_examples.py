"""The examples of the README and the site, exactly as a reader would paste them."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from physio_stream.cli import app
from tests.docs.blocks import PAGES, ROOT, matches, read_blocks
from tests.support.processes import running_hub

ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "-")
COMMANDS = typer.main.get_command(app).commands
RUNNABLE_PAGES = [page for page in PAGES if any(block.is_run for block in read_blocks(page))]
PAGES_ON_CODE = [page for page in PAGES if page.parent.name in ("development", "methods")]


def name_of(page):
    return str(page.relative_to(ROOT))


@functools.cache
def compile_every_signal():
    """A reader takes longer from one block to the next than a hub takes to compile."""
    with running_hub():
        pass


def follow(page, tmp_path):
    """Run a page's blocks in an empty folder, for a user who has never run the program."""
    blocks = [block for block in read_blocks(page) if block.is_run]
    for program in ("bash", "curl", "sqlite3"):
        is_used = program == "bash" or any(f"{program} " in block.text for block in blocks)
        if is_used and not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    can_isolate = shutil.which("unshare") and not subprocess.run([*ISOLATED, "true"]).returncode
    if not can_isolate and any(block.keeps_running for block in blocks):
        pytest.skip("no network namespace with `ip` can be made, and the hub takes fixed ports")
    if any(block.keeps_running for block in blocks):
        compile_every_signal()
    for folder in ("home", "work"):
        (tmp_path / folder).mkdir()
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", str(ROOT))]),
        "HOME": str(tmp_path / "home"),
        "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={tmp_path / 'no-bus'}",
        "BROWSER": "true",
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",  # as in a terminal
    } | {key: os.environ[key] for key in ("NUMBA_CACHE_DIR", "OMP_NUM_THREADS") & os.environ.keys()}
    command = [*(ISOLATED if can_isolate else ()), sys.executable, "-m", "tests.docs.reader", page]
    return subprocess.run(
        command, cwd=tmp_path / "work", env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("page", RUNNABLE_PAGES, ids=name_of)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path):
    result = follow(page, tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```sh\nfalse\necho late\n```\n", "failed"),
        ('```python\nprint(1)\n```\n```text title="Output"\n2\n```\n', "printed something else"),
    ],
)
def test_a_wrong_example_is_caught(text, fault, tmp_path):
    (tmp_path / "page.md").write_text(text)
    assert f"the block at line 1 {fault}" in follow(tmp_path / "page.md", tmp_path).stderr


def test_an_ellipsis_stands_only_for_what_varies():
    assert matches("a ... c\n...\nz\n", "a b c\nx\ny\nz\n")
    assert not matches("a ... c\n", "a b\nb c\n")
    assert not matches("a\n", "a\nb\n")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_example_escapes_and_its_commands_exist(page):
    blocks = read_blocks(page)
    source = page.read_text(encoding="utf-8")
    fences = 2 * sum(1 + (block.output is not None) for block in blocks)
    assert len(re.findall(r"^ *```", source, re.MULTILINE)) == fences
    for block in blocks:
        assert block.language in ("sh", "python", "text", "json", "csv", "toml", "sql")
        assert re.fullmatch(r"|cell|keeps running|after Ctrl\+C|not run: .+", block.marker)
        if block.language == "python":
            compile(block.text, name_of(page), "exec")
    shell = "".join(block.text for block in blocks if block.language == "sh")
    calls = re.findall(r"(?:^|-m )physio[-_]stream (.+)", shell, re.MULTILINE)
    for call in calls + re.findall(r"`physio-stream ([a-z][^`]*)`", source):
        name, *words = shlex.split(call.split(" | ")[0], comments=True)
        if name not in ("--version", "packets"):  # the second begins a recording's header
            known = {x for each in COMMANDS[name].params for x in each.opts + each.secondary_opts}
            assert {word for word in words if word.startswith("--")} <= known | {"--help"}, call
    for module in re.findall(r"python -m ((?:benchmarks|fuzz)\S*)", shell):
        path = ROOT / module.replace(".", "/")
        assert path.is_dir() or path.with_suffix(".py").exists(), module
    for target in re.findall(r"^make ([a-z-]+)", shell, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text(), target


@pytest.mark.parametrize("page", PAGES_ON_CODE, ids=name_of)
def test_the_source_files_that_a_page_names_exist(page):
    folders = [ROOT / name for name in ("runtime", "training", "export", "tests", "docs")]
    paths = [f"{path}/" for folder in folders for path in folder.rglob("*")]
    for named in re.findall(r"`([\w/]+\.py|\w+/[\w/]+/)`", page.read_text(encoding="utf-8")):
        assert any(path.endswith(f"/{named.rstrip('/')}/") for path in paths), named
