import re

from arauto.settings import Settings
from tests.operations.scraping import fetch, scrape

NOT_SETTINGS = {"NEW_SECRET_KEY", "COPY_TO"}


async def test_the_alerts_name_real_metrics_and_the_docs_name_all(arauto, pytestconfig):
    root = pytestconfig.rootpath
    samples = {name.partition(":")[0] for name in await scrape(arauto)}
    alerted = set(re.findall(r"\barauto_(\w+)", (root / "deploy/alerts.yml").read_text()))
    assert alerted and alerted <= samples
    families = re.findall(r"# TYPE (\w+)", (await fetch(arauto, "/metrics")).text)
    assert set(re.findall(r"\| `(arauto_\w+)`", (root / "docs/monitoring.md").read_text())) == set(families)


def test_the_deployment_files_name_real_settings(pytestconfig):
    settings = {name.upper() for name in Settings.model_fields} | NOT_SETTINGS
    pages = ("docs/operations.md", "docs/cluster.md", "docs/monitoring.md")
    for file in ("Dockerfile", "deploy/compose.yaml", "deploy/arauto.service", *pages):
        named = set(re.findall(r"ARAUTO_(\w+)", (pytestconfig.rootpath / file).read_text()))
        assert named and named <= settings, file
