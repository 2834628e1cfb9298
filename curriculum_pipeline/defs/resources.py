"""The `build` resource. Its launchpad form comes from the settings."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from curriculum_pipeline.config import SAMPLE, BuildSettings, Options, validated
from curriculum_pipeline.editions.making import open_build
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.storage import place

# So that the first launch needs no typing.
LAUNCHPAD_DEFAULTS = {"inputs": [SAMPLE], "out": "out"}
TYPES: dict[str, Any] = {"integer": int, "number": float, "string": str, "boolean": bool, "array": [str]}


def launchpad(model: type[Options], defaults: dict[str, Any]) -> dict[str, dg.Field]:
    properties = model.model_json_schema()["properties"]
    return {name: _field(name, schema, defaults) for name, schema in properties.items()}


def _field(name: str, schema: dict[str, Any], defaults: dict[str, Any]) -> dg.Field:
    kind = TYPES[schema.get("anyOf", [schema])[0]["type"]]
    if name.endswith("tokens") or name == "top":
        kind = dg.Any  # A number, or text such as 2.5B or 10%.
    default = defaults.get(name, schema.get("default"))
    given = {"is_required": False} if default is None else {"default_value": default}
    return dg.Field(kind, description=schema["description"], **given)


SCHEMA = launchpad(BuildSettings, LAUNCHPAD_DEFAULTS) | {
    "intake": dg.Field(str, is_required=False, description="An edition's file in DIR/intakes. It replaces the rest.")
}


@dg.resource(config_schema=SCHEMA, description="The corpus, the output folder and the settings of one build.")
def build_resource(context: dg.InitResourceContext) -> Iterator[Build]:
    if intake := context.resource_config.get("intake"):
        opening = open_build(place(intake))
    else:
        opening = Build.open(validated(BuildSettings, context.resource_config, "The run's configuration"))
    with opening as build:
        yield build


def shared(build: Build) -> dg.ResourceDefinition:
    """The same resource for several runs in one process, which then share their workers."""
    return dg.ResourceDefinition(lambda _: build, config_schema=SCHEMA)
