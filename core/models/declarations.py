"""Adds the tensor types and op versions that the source's form lacks and the new form needs."""

from ..tensors.formats.paddle.locate import NAIVE_FORMS
from ..tensors.formats.paddle.program import (
    Message,
    Model,
    Type,
    attribute,
    copy_program,
    ops,
    tensor_of,
    variables,
)

# The last version of each op to keep its values in typed lists, rather than as SCALARS.
_BEFORE_SCALARS = {"set_value": 3, "assign_value": 0}


def with_declarations(model: Model, form: str) -> Model:
    """Return the model with the types and op versions that `form` needs."""
    needs_types = model.form in NAIVE_FORMS and form not in NAIVE_FORMS
    needs_versions = form.startswith("protobuf") and not model.form.startswith("protobuf")
    if not (needs_types or needs_versions):
        return model
    program = copy_program(model.program)
    if needs_types:
        _declare_tensors(program, model)
    if needs_versions:
        _declare_op_versions(program)
    return model._replace(program=program)


def _declare_tensors(program: Message, model: Model) -> None:
    """Give a type to each tensor without one, which would read as BOOL. Like opt, assume FP32."""
    weights = {w.tensor.name: (w.data_type, w.tensor.shape) for w in model.weights}
    for var in variables(program):
        if var.type.kind == Type.LOD_TENSOR and not tensor_of(var.type):
            tensor = var.type.lod_tensor.tensor
            tensor.data_type, tensor.dims[:] = weights.get(var.name, (Type.FP32, [-1]))


def _declare_op_versions(program: Message) -> None:
    """Give an old version to ops that have typed lists. Otherwise Paddle ignores those lists."""
    candidates = (op for op in ops(program) if op.type in _BEFORE_SCALARS)
    pairs = program.op_version_map.pair
    for name in sorted({op.type for op in candidates if not attribute(op, "values")}):
        pair = next((pair for pair in pairs if pair.op_name == name), None)
        (pair or pairs.add(op_name=name)).op_version.version = _BEFORE_SCALARS[name]
