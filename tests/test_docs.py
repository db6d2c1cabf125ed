"""Every page's examples run, and its links lead somewhere. docs/development.md has the rules."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from support.chats import conclude, pose, posed_chat, reply
from support.databases import sql
from support.needs import ROOT, need
from support.server import TOKEN, serving
from tutorlog import TutorLog

PAGES = ["README.md", *sorted(p.relative_to(ROOT).as_posix() for p in ROOT.glob("docs/**/*.md"))]
SQL_GUIDE = "docs/guides/projections.md"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
RUNNABLE = ("python", "bash")
END_OF_STEP = "\x1e"


def blocks(page):
    return FENCED.findall((ROOT / page).read_text())


def examples(page, language):
    return [code for each, code in blocks(page) if each == language]


def story(page):
    """Each runnable block as shell commands, with the lines that it promises to print."""
    found = blocks(page)
    return [
        (
            code if language == "bash" else shlex.join([sys.executable, "-c", code]),
            output.splitlines() if following == "text" else [],
        )
        for (language, code), (following, output) in zip(
            found, [*found[1:], ("", "")], strict=False
        )
        if language in RUNNABLE
    ]


def run(command, folder, **env):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "no_proxy": "127.0.0.1", **env}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if story(page)])
def test_examples_run_as_one_story(page, tmp_path):
    steps = story(page)
    script = f"\nprintf '{END_OF_STEP}'\n".join(commands for commands, _ in steps)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with ExitStack() as stack:
        env = {}
        if "$URL" in script:
            need(shutil.which("curl"), "curl")
            api = stack.enter_context(serving(tmp_path / "tutorlog.db"))
            env = {"URL": api.url, "TUTORLOG_TOKEN": TOKEN}
        printed = run(["bash", "-e", "-o", "pipefail", "-c", script], tmp_path, **env)
    for (_, promised), output in zip(steps, printed.split(END_OF_STEP), strict=True):
        for line in promised:
            assert line in output


def test_the_toy_format_conforms(tmp_path):
    package = tmp_path / "tutorlog"
    for folder in ("domain", "projections", "adapters"):
        shutil.copytree(ROOT / folder, package / folder)
    shutil.copy(ROOT / "__init__.py", package)
    [module] = [code for code in examples("docs/development.md", "py") if "class Toy(" in code]
    (package / "adapters/formats/toy.py").write_text(module)
    registry = package / "adapters/formats/registry.py"
    before, after = registry.read_text().split("\n]\n", 1)
    registry.write_text(f"from . import toy\n{before}\n    toy.Toy(),\n]\n{after}")
    suite = ROOT / "tests/adapters/formats/test_conformance.py"
    # pytest fails if no test is selected, as when the format is not registered.
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-k", "toy", suite]
    run(command, ROOT, PYTHONPATH=str(tmp_path))


def assert_the_queries_answer(log, query):
    chat = posed_chat(log, learner="l-17", title="Fractions")
    log.record_step(chat, reply(conclude(), pose("p2", statement="Next.", target=["add"])))
    _, waiting, results, steps = examples(SQL_GUIDE, "sql")[:4]
    assert query(waiting) == [(chat, "Fractions", "Next.")]
    log.record_step(chat, reply(conclude(), usage={"input": 9, "output": 2}))
    assert query(results) == [(None, "l-17", "add", 1, 1)]
    assert query(steps) == [(None, "l-17", None, 3, 9, 2)]


def test_sql_examples_on_sqlite(sqlite_db, sqlite_log):
    assert_the_queries_answer(sqlite_log, lambda query: sql(sqlite_db, query))


def test_sql_examples_with_a_read_only_role(postgres_db):
    role = f"reader_{uuid.uuid4().hex[:8]}"
    with TutorLog(postgres_db) as log, psycopg.connect(postgres_db, autocommit=True) as reader:
        reader.execute(examples(SQL_GUIDE, "sql")[0].replace("tutorlog_reader", role))
        reader.execute(f"SET ROLE {role}")
        assert_the_queries_answer(log, lambda query: reader.execute(query).fetchall())
        for forbidden in (
            "SELECT * FROM tutorlog_events",
            "SELECT fold FROM tutorlog_chats",
            "DELETE FROM tutorlog_attempts",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(forbidden)
        reader.execute(f"RESET ROLE; DROP OWNED BY {role}; DROP ROLE {role}")


def links(page):
    """Each link within the project, as a file and an anchor."""
    prose = FENCED.sub("", (ROOT / page).read_text())
    return [
        (((ROOT / page).parent / path).resolve() if path else ROOT / page, anchor)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    ]


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", FENCED.sub("", target.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert {ROOT / page for page in PAGES[1:]} <= {target for target, _ in links("README.md")}
