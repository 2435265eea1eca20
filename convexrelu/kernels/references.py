"""Steps take named tuples by reference.

Numba would spell out each field of each array at every call: hundreds of arguments, which cost more to
compile than the steps themselves. Tuples are immutable, so the meaning of the code is the same.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_cast, lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return self.target.instance_class.__name__, ()


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, manager[reference.target].get_value_type().as_pointer())


def as_parameter(kind: Any) -> Any:
    """The type that a step takes an argument as. Constants lose their value, or each would be compiled."""
    return Reference(kind) if isinstance(kind, types.BaseNamedTuple) else types.unliteral(kind)


def mark_constant(function: Any, target_data: Any) -> None:
    """Tell LLVM that no store changes a referenced tuple, so that its fields can stay in registers."""
    for argument in function.args:
        target = getattr(argument.type, "pointee", None)
        if argument.name.startswith("arg.") and isinstance(target, ir.Aggregate):
            argument.add_attribute("noalias")
            argument.attributes.dereferenceable = target.get_abi_size(target_data)


@lower_cast(types.BaseNamedTuple, Reference)
def _refer(context: Any, builder: Any, kind: Any, reference: Reference, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        return as_parameter(reference.target[reference.target.fields.index(name)])


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    index = reference.target.fields.index(name)
    place = cgutils.gep_inbounds(builder, pointer, 0, index)
    return place if isinstance(reference.target[index], types.BaseNamedTuple) else builder.load(place)
