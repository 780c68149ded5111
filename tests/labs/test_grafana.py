"""The Grafana dashboard, against what a running agent exports."""

import json
import re
import shutil
import time
from pathlib import Path

import pytest
from conftest import lacking
from lab import wait_for
from test_loop import Flooded

DASHBOARD = json.loads((Path(__file__).parents[2] / "packaging/grafana/ganglion.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
LISTEN = "127.0.0.1:8000"


@pytest.fixture
def site(lab):
    lab.environment["GANGLION_HOME"] = str(lab.folder / "home")
    return Flooded(lab)


def start_agent(site, model):
    return site.agent("--listen", LISTEN, "--collect", "127.0.0.1:0", model=model)


def test_each_metric_and_label_is_exported(site, model):
    agent = start_agent(site, model)
    with site.flood():
        agent.wait_for("applied")
        exported = site.http(agent, "/metrics")[1].splitlines()
    variables = [
        one["definition"] for one in DASHBOARD["templating"]["list"] if "definition" in one
    ]
    for query in QUERIES + variables:
        grouped = re.findall(r"\w+", " ".join(re.findall(r"\bby \((.*?)\)", query)))
        named = re.findall(r"\b((?:ganglion|process)_\w+)(?:\{(.*?)\})?", query)
        assert named, query
        for metric, selector in named:
            # The instance is Prometheus's own label. Of a pattern, the first choice is looked for.
            wanted = [f'{label}="' for label in grouped if label != "instance"]
            wanted += [
                f'{label}="{value.split("|")[0]}"' if sign != "!=" else f'{label}="'
                for label, sign, value in re.findall(r'(\w+)(=~|!=|=)"(.*?)"', selector)
                if label != "instance"
            ]
            series = [line for line in exported if re.match(rf"{metric}[{{ ]", line)]
            assert any(all(part in line for part in wanted) for line in series), (metric, wanted)


@pytest.mark.full
def test_each_query_finds_data_in_prometheus(site, lab, model):
    if not shutil.which("prometheus"):
        lacking("prometheus is not installed")
    agent = start_agent(site, model)
    job = {
        "job_name": "ganglion",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [LISTEN]}],
    }
    site.server.start(
        "prometheus",
        f"--config.file={lab.write('prometheus.yml', {'scrape_configs': [job]})}",
        f"--storage.tsdb.path={lab.folder / 'tsdb'}",
        "--web.listen-address=127.0.0.1:9090",
    )

    def values(query):
        """Over the last minute, at the step that $__interval stands for."""
        for name, value in [("$__rate_interval", "4s"), ("$__interval", "2s"), ("$instance", ".*")]:
            query = query.replace(name, value)
        now = int(time.time())
        url = f"http://127.0.0.1:9090/api/v1/query_range?start={now - 60}&end={now}&step=2"
        answer = site.server.call("curl", "-s", url, "--data-urlencode", f"query={query}").stdout
        if not answer.startswith("{"):
            return []
        assert json.loads(answer)["status"] == "success", (query, answer)
        results = json.loads(answer)["data"]["result"]
        return [float(value) for one in results for _, value in one["values"] if value != "NaN"]

    def query_of(title):
        (panel,) = (one for one in DASHBOARD["panels"] if one["title"] == title)
        return panel["targets"][0]["expr"]

    wait_for(lambda: values("rate(ganglion_tokens_total[4s])"), 60)
    with site.flood():
        agent.wait_for("kept")
        assert site.call("import", model, "--name", "chat").returncode == 0
        request = {"model": "chat", "prompt": "Hi", "options": {"num_predict": 4}}
        assert site.http(agent, "/api/generate", request)[0] == 200
        wait_for(lambda: max(values(query_of("Dropped by rules"))) > 2500)
    for query in QUERIES:
        wait_for(lambda: values(query), what=query)  # noqa: B023

    # rate() and increase() would miss these, since a series starts at its first event.
    applied = re.sub('event=~".*?"', 'event="applied"', query_of("What the agent did"))
    assert sum(values(applied)) == len(agent.events("applied")) > 0
