"""Named tuples that kernels receive by reference.

numba passes a tuple by value, as one argument for each scalar and about eight for each array. A chain's state then
takes hundreds of arguments at every call, which slows both the compilation and the call.
"""

import hashlib
from typing import Any

from numba import types
from numba.core import cgutils, imputils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)


def pass_by_reference[T: type](record_class: T) -> T:
    """Return the named tuple `record_class`, registered so that kernels receive a pointer to its fields.

    A kernel can read the fields by name, but cannot construct, unpack or return such a record. The same holds for
    the named tuples among its fields, whose classes must not be registered.
    """
    infer_tuple_type = typeof_impl.dispatch(tuple)
    typeof_impl.register(
        record_class, lambda record, context: RecordReference(infer_tuple_type(record, context))
    )
    return record_class


class RecordReference(types.Type):
    """The numba type of a pointer to a named tuple of type `tuple_type`."""

    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type, self.instance_class = tuple_type, tuple_type.instance_class
        # The name is part of the symbol of every function that takes the record, so it is kept short.
        digest = hashlib.sha256(str(tuple_type).encode()).hexdigest()[:16]
        super().__init__(f"{self.instance_class.__name__}_{digest}")

    @property
    def key(self) -> Any:
        return self.tuple_type

    def get_field_type(self, name: str) -> Any:
        """Return the type of the field `name`. A nested named tuple is a reference too."""
        field_type = self.tuple_type[self.tuple_type.fields.index(name)]
        return RecordReference(field_type) if isinstance(field_type, types.BaseNamedTuple) else field_type


@register_model(RecordReference)
class _ReferenceModel(models.OpaqueModel):
    def from_argument(self, builder: Any, value: Any) -> Any:
        """Return the argument `value`, with attributes that let LLVM hoist a field's load out of any loop."""
        target_data = cpu_target.target_context.target_data
        value.attributes.dereferenceable = (
            self._dmm[self.fe_type.tuple_type].get_value_type().get_abi_size(target_data)
        )
        value.attributes.align = 8
        return value


@infer_getattr
class _FieldTemplate(AttributeTemplate):
    key = RecordReference

    def generic_resolve(self, record_type: RecordReference, name: str) -> Any:
        return record_type.get_field_type(name) if name in record_type.tuple_type.fields else None


@lower_getattr_generic(RecordReference)
def _load_field(context: Any, builder: Any, record_type: RecordReference, pointer: Any, name: str) -> Any:
    struct_pointer = builder.bitcast(pointer, context.get_value_type(record_type.tuple_type).as_pointer())
    address = cgutils.gep_inbounds(builder, struct_pointer, 0, record_type.tuple_type.fields.index(name))
    field_type = record_type.get_field_type(name)
    if isinstance(field_type, RecordReference):
        return builder.bitcast(address, cgutils.voidptr_t)
    field = builder.load(address)
    # No store to an array changes a field.
    field.set_metadata("invariant.load", builder.module.add_metadata([]))
    return imputils.impl_ret_borrowed(context, builder, field_type, field)


@unbox(RecordReference)
def _unbox_record(record_type: RecordReference, record: Any, unboxer: Any) -> NativeValue:
    """Return a pointer to the fields, which stay on the stack of the kernel's Python wrapper."""
    builder, native = unboxer.builder, unboxer.unbox(record_type.tuple_type, record)
    storage = cgutils.alloca_once_value(builder, native.value)

    def release_fields() -> None:
        if native.cleanup:
            native.cleanup()
        unboxer.context.nrt.decref(builder, record_type.tuple_type, builder.load(storage))

    return NativeValue(builder.bitcast(storage, cgutils.voidptr_t), native.is_error, release_fields)
