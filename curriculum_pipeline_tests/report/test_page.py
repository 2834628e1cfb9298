import numpy as np

from curriculum_pipeline.report.page import Group, Headline, Page, Plot, Quote, Row, Section, Table, Text
from curriculum_pipeline_tests.browser import browser, offline  # noqa: F401

MARKUP = '</script><a href="javascript:alert(1)">a</a><b>&amp;</b><br>{{ 7*7 }}'


def test_every_string_of_every_block_stays_text(browser, tmp_path):  # noqa: F811
    bars = {"type": "bar", "x": np.array([MARKUP]), "y": np.array([1.5]), "name": MARKUP, "showlegend": True}
    plot = Plot(MARKUP, [bars, {"x": [MARKUP], "y": [np.nan], "showlegend": False}], {}, MARKUP)
    inner = [Table([MARKUP], [[MARKUP]], MARKUP, MARKUP), Quote(MARKUP, MARKUP, [MARKUP]), Text(MARKUP)]
    sections = [Section(MARKUP, [Row([plot]), Group(MARKUP, inner), Group("\ud800", [plot], folded=True)])]
    path = tmp_path / "page.html"
    path.write_bytes(Page(MARKUP, MARKUP, [Headline(MARKUP, MARKUP, MARKUP)], sections, MARKUP).render())
    with offline(browser, path) as visit:
        page = visit.page
        assert page.title() == MARKUP
        for place in ("h1", "h2", "th", "td", "blockquote", ".tags span", "strong", ".xtick text", ".legendtext"):
            assert set(page.locator(place).all_text_contents()) == {MARKUP}
        assert page.locator("a:not(nav a), b, br").count() == 0
        assert page.locator(".bars .point").count() == 2
        assert not visit.trouble

        # Should escaping ever fail, the policy still lets no other script run.
        page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'self.ran = 1'}))")
        assert page.evaluate("self.ran") is None
        assert "Content Security Policy" in visit.trouble[0]
