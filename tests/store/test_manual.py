"""The manual's tables, examples and links, against the real thing."""

import re

import pytest
import sqlalchemy as sa
import yaml
from sqlalchemy.engine import ObjectKind

from demo.home import PROJECT
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.store.results import open_results

DOCS = PROJECT / "docs"


def test_every_table_is_named_and_the_columns_of_its_section_are_complete(tmp_path):
    manual = (DOCS / "tables.md").read_text()
    with open_results(Settings.at(tmp_path)).database.reading() as connection:
        tables = sa.inspect(connection).get_multi_columns(kind=ObjectKind.ANY)
    sections = {part.partition("\n")[0]: part for part in manual.split("\n## ")}
    assert [name for _, name in tables if name not in manual] == []
    for name in ("verdicts", "scores", "incidents", "silences", "deliveries", "news"):
        [text] = (text for heading, text in sections.items() if f"mihari_{name}" in heading)
        # The manual says once that each figure has an expected twin.
        columns = (one["name"].removeprefix("expected_") for one in tables[None, f"mihari_{name}"])
        assert [column for column in columns if f"`{column}`" not in text] == [], name


@pytest.mark.parametrize("page", ["alerts", "operations", "warehouses"])
def test_the_examples_are_parts_of_a_valid_monitor(page):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    assert examples
    for text in examples:
        Monitor(**{"name": "a", "kind": "ads", "source": {"table": "t"}} | yaml.safe_load(text))


def test_every_link_leads_to_a_file_and_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}

    for page in [*PROJECT.glob("*.md"), *DOCS.glob("*.md"), PROJECT / "plugins/README.md"]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)
