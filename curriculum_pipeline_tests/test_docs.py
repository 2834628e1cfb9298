import re
from pathlib import Path

from scripts import make_settings_page

ROOT = Path(__file__).parents[1]


def test_the_settings_page_is_current():
    assert make_settings_page.PAGE.read_text() == make_settings_page.page(), "Run scripts/make_settings_page.py."


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    pages = list((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert all(f"docs/{page.name}" in (ROOT / "README.md").read_text() for page in pages)
