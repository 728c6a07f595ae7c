"""The package's shape: imports point one way, and the docs name code that exists."""

import ast
import re

from helpers import ROOT

# A part may import only those that come after it.
ORDER = "cli demo training evaluation documents translator text search storage data kernels devices model"
RANKS = {name: rank for rank, name in enumerate(ORDER.split())}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("mt."))


def test_imports_point_down():
    upward = []
    for path in sorted((ROOT / "mt").rglob("[!_]*.py")) + sorted((ROOT / "mt").glob("*/**/__init__.py")):
        own = path.relative_to(ROOT / "mt").parts[0].removesuffix(".py")
        lowest = len(RANKS)  # the small shared modules, such as errors and languages
        upward += [
            f"{path.relative_to(ROOT)} imports mt.{part}"
            for part in imported_parts(path)
            if RANKS.get(part.lower(), lowest) < RANKS.get(own, lowest)
        ]
    assert upward == []


def test_the_model_imports_nothing_else_of_ours():
    assert {part for path in (ROOT / "mt" / "model").glob("*.py") for part in imported_parts(path)} == {"model"}


def test_the_guide_to_the_paper_names_what_each_file_defines():
    rows = re.findall(
        r"^\| \d[^|]*\| `(\S+)` \| ([^|]+) \|", (ROOT / "docs" / "transformer.md").read_text("utf-8"), re.M
    )
    assert len(rows) > 15
    for file, names in rows:
        defined = set(re.findall(r"(?:def|class) (\w+)", (ROOT / file).read_text("utf-8")))
        assert set(re.findall(r"\w+", names)) <= defined, file


def test_links_between_the_docs_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(
            r"\]\((?!\w+:)([^()#\s]*)(?:#([^()\s]+))?\)", re.sub(r"`[^`]*`", "", page.read_text("utf-8"))
        ):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
