"""Finds, without a cluster, what the API server would refuse in an object of one of our kinds.

It reads the same schemas and rules that the CRDs have, so a new field or rule needs no change here.
Importing it loads neither the schemas nor CEL: the first call does.

    problem  What is found.
    schemas  The schema of a whole object, for each kind.
    walk     Compares an object with its schema, and runs the CEL rules.
    scalars  Checks one string or number, and says in plain words what it must be.
"""

from helmspoke_core.admission.problem import Problem
from helmspoke_core.api.base import Json

__all__ = ["Problem", "problems_in"]


def problems_in(body: Json, stored_spec: Json | None = None) -> list[Problem]:
    """Why the API server would refuse an object of one of our kinds, or a ConfigMap.

    Other kinds have no problems, and `apiVersion` is not compared. With `stored_spec` it is an
    update, so immutable fields are checked too. As on the server, an object's CEL rules run only
    when all its fields are well-formed, so fixing one problem can show another.
    """
    from helmspoke_core.admission import schemas, walk

    schema = schemas.schema_of(str(body.get("kind")))
    stored = None if stored_spec is None else {"spec": stored_spec}
    return walk.problems_in(schema, body, stored) if schema else []
