"""dagster-aws's `S3Resource`, as the resource `s3`. Storage and workers follow the `AWS_` variables that it sets."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, cast

import dagster as dg
from dagster_aws.s3 import S3Resource

from curriculum_pipeline.errors import UserError

KEYS = {name: name.upper() for name in ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")}
VARIABLES = KEYS | {
    "endpoint_url": "AWS_ENDPOINT_URL_S3",
    "region_name": "AWS_DEFAULT_REGION",
    "profile_name": "AWS_PROFILE",
    "max_attempts": "AWS_MAX_ATTEMPTS",
}
UNSUPPORTED = {
    "use_unsigned_session": "Give it credentials",
    "use_ssl": "Give `endpoint_url` as http://",
    "verify": "Name your certificates in AWS_CA_BUNDLE",
}


class S3(S3Resource):
    """Where s3:// addresses lead. What is left out comes from the AWS environment."""

    def get_object_to_set_on_execution_context(self) -> Self:
        """A client would look for credentials, over the network too, even in a run that never uses S3."""
        return self


def reaching_s3(resource: dg.ResourceDefinition) -> dg.ResourceDefinition:
    """The same resource, opened and used under the settings of `s3`."""
    function: Callable[..., Any] = resource.resource_fn

    def opened(context: dg.InitResourceContext) -> Iterator[Any]:
        s3 = cast(S3Resource, context.resources.original_resource_dict["s3"])
        with _environment(_variables(s3)):
            made = function(context)
            yield from made if isinstance(made, Iterator) else [made]

    return dg.ResourceDefinition(opened, resource.config_schema, resource.description, required_resource_keys={"s3"})


def _variables(s3: S3Resource) -> dict[str, str | None]:
    given = {
        name: value for name, field in S3Resource.model_fields.items() if (value := getattr(s3, name)) != field.default
    }
    for name, way_out in UNSUPPORTED.items():
        if name in given and (name, given[name]) != ("verify", True):
            raise UserError(f"The resource `s3`: `{name}` is not supported. {way_out} instead.")
    # Keys in the environment would win over a profile, or be mixed with the resource's.
    cleared = dict.fromkeys(KEYS.values()) if given.keys() & {"profile_name", *KEYS} else {}
    return cleared | {variable: str(given[name]) for name, variable in VARIABLES.items() if name in given}


@contextmanager
def _environment(changes: Mapping[str, str | None]) -> Iterator[None]:
    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in changes}
    apply(changes)
    try:
        yield
    finally:
        apply(before)
