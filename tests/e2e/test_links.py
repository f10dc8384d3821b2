"""The manual's links lead somewhere."""

import re

from harness import ROOT

PATTERNS = "*.md", "docs/*.md", "adapters/*/*.md", "bindings/*/*.md", "examples/*/*.md"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_has_its_file_and_heading():
    links = [(page, link) for pattern in PATTERNS for page in ROOT.glob(pattern)
             for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))]
    assert len(links) > 50
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []
