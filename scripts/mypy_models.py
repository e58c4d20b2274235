"""A mypy plugin that checks `Model.copy_with` as mypy itself checks `dataclasses.replace`.

It gives the method one optional keyword argument for each field of the model, with that field's
type. So no model has to list its fields a second time.
"""

from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, Var
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import FunctionLike, Instance, TypeVarType, get_proper_type


def _signature(context: MethodSigContext) -> FunctionLike:
    model = get_proper_type(context.type)
    if isinstance(model, TypeVarType):  # `self`, in a method that returns `Self`
        model = get_proper_type(model.upper_bound)
    if not isinstance(model, Instance):
        return context.default_signature
    fields = {
        name: symbol.node.type
        for base in reversed(model.type.mro)
        for name in base.metadata.get("pydantic-mypy-metadata", {}).get("fields", ())
        if (symbol := model.type.get(name)) and isinstance(symbol.node, Var) and symbol.node.type
    }
    return context.default_signature.copy_modified(
        arg_names=list(fields),
        arg_types=list(fields.values()),
        arg_kinds=[ARG_NAMED_OPT] * len(fields),
    )


class _Models(Plugin):
    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], FunctionLike] | None:
        return _signature if fullname.endswith(".copy_with") else None


def plugin(version: str) -> type[Plugin]:
    return _Models
