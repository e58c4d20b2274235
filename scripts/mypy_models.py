"""A mypy plugin that checks `Model.copy_with` as mypy itself checks `dataclasses.replace`.

It gives the method one optional keyword argument for each field of the model, with that field's
type. So no model has to list its fields a second time.

The plugin uses the attribute hook, because mypy calls no method hook for `self` in a method that
returns `Self`. mypy calls the attribute hook only for a decorated method, so `copy_with` must keep
its `@final`.
"""

from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, Var
from mypy.plugin import AttributeContext, Plugin
from mypy.types import CallableType, Instance, Type, TypeVarType, get_proper_type


def _typed_method(context: AttributeContext) -> Type:
    method = get_proper_type(context.default_attr_type)
    if not isinstance(method, CallableType):
        return method
    model = get_proper_type(method.ret_type)  # The method returns `Self`.
    if isinstance(model, TypeVarType):
        model = get_proper_type(model.upper_bound)
    if not isinstance(model, Instance):
        return method
    fields = {
        name: symbol.node.type
        for base in reversed(model.type.mro)
        for name in base.metadata.get("pydantic-mypy-metadata", {}).get("fields", ())
        if (symbol := model.type.get(name)) and isinstance(symbol.node, Var) and symbol.node.type
    }
    return method.copy_modified(
        arg_names=list(fields),
        arg_types=list(fields.values()),
        arg_kinds=[ARG_NAMED_OPT] * len(fields),
    )


class _Models(Plugin):
    def get_attribute_hook(self, fullname: str) -> Callable[[AttributeContext], Type] | None:
        return _typed_method if fullname.endswith(".copy_with") else None


def plugin(version: str) -> type[Plugin]:
    return _Models
