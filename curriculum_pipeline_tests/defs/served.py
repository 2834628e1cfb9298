"""`curriculum ui`, and what its GraphQL API says."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from curriculum_pipeline_tests.services import free_port, wait_until

NODES = """{assetNodes {assetKey {path} description isPartitioned partitionKeys staleStatus
    assetChecksOrError {... on AssetChecks {checks {name executionForLatestMaterialization {status}
        partitionStatuses {... on AssetCheckDefaultPartitionStatuses {succeededPartitions failedPartitions}}}}}}}"""
STALE = """query($asset: [String!]!, $keys: [String!]) {assetNodeOrError(assetKey: {path: $asset}) {
    ... on AssetNode {staleStatusByPartition(partitions: $keys)}}}"""
EVENTS = """query($asset: [String!]!, $keys: [String!]) {assetNodeOrError(assetKey: {path: $asset}) {
    ... on AssetNode {assetMaterializations(partitions: $keys) {runId partition tags {key value}
        metadataEntries {label __typename ... on PathMetadataEntry {path} ... on IntMetadataEntry {intValue}
            ... on MarkdownMetadataEntry {mdStr} ... on TableMetadataEntry {table {records}}
            ... on PipelineRunMetadataEntry {runId} ... on TableSchemaMetadataEntry {schema {columns {name}}}}}}}}"""


class Ui:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=120) as reply:
            answer = json.load(reply)
        assert "errors" not in answer, answer
        return answer["data"]

    def nodes(self):
        return {node["assetKey"]["path"][0]: node for node in self.ask(NODES)["assetNodes"]}

    def keys(self, asset, output):
        """The asset's partitions of the output folder with this name."""
        return [key for key in self.nodes()[asset]["partitionKeys"] if f"-{output}-" in f"-{key}"]

    def statuses(self, output):
        """Of each asset that has been made, over that output's partitions."""
        found = {}
        for asset, node in self.nodes().items():
            found[asset] = {node["staleStatus"]}
            if node["isPartitioned"]:
                keys = [key for key in node["partitionKeys"] if f"-{output}-" in f"-{key}"]
                answer = self.ask(STALE, asset=[asset], keys=keys)["assetNodeOrError"] if keys else {}
                found[asset] = set(answer.get("staleStatusByPartition", ()))
        return found

    def stale(self, output):
        statuses = self.statuses(output)
        assert all(statuses[asset] in ({"FRESH"}, {"STALE"}) for asset in ("documents", "scores", "shards", "manifest"))
        return {asset for asset, found in statuses.items() if "STALE" in found}

    def events(self, asset, keys=None):
        """The newest first, with tags and metadata by name."""
        events = self.ask(EVENTS, asset=[asset], keys=keys)["assetNodeOrError"]["assetMaterializations"]
        return [
            event
            | {"tags": {tag["key"]: tag["value"] for tag in event["tags"]}}
            | {"metadata": {entry["label"]: entry for entry in event["metadataEntries"]}}
            for event in events
        ]

    def is_up(self):
        with suppress(OSError):
            return bool(self.nodes())


@contextmanager
def serving(folder):
    command = [Path(sys.executable).with_name("curriculum"), "ui", "--port", str(port := free_port())]
    with (folder / "ui.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, start_new_session=True, stdout=log, stderr=log)
    try:
        wait_until((ui := Ui(port)).is_up, 240)
        yield ui
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
