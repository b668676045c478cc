"""What the types of Kubernetes objects share. They are parsed with pydantic, and are then immutable."""

from typing import Annotated, Any

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from exporter.units import parse_millicores

Thousandths = Annotated[int, BeforeValidator(lambda quantity: parse_millicores(str(quantity)))]
Cores = Annotated[float, BeforeValidator(lambda quantity: parse_millicores(str(quantity)) / 1000)]


def at(*path: str) -> Any:
    """Where a field is in the object's JSON, for use in `Annotated`."""
    return Field(validation_alias=AliasPath(*path))


class KubeShape(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, defer_build=True)


class Reference(KubeShape):
    """To an object in the same namespace."""

    api_version: str = ""
    kind: str = "Deployment"  # only KEDA may leave it out
    name: str
    controller: bool = False

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


class Namespaced(KubeShape):
    namespace: Annotated[str, at("metadata", "namespace")]
    name: Annotated[str, at("metadata", "name")]
    owners: Annotated[tuple[Reference, ...], at("metadata", "ownerReferences")] = ()

    @property
    def owner(self) -> Reference | None:
        return next((owner for owner in self.owners if owner.controller), next(iter(self.owners), None))
