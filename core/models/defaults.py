"""Adds the attributes and outputs that Paddle-Lite needs but Paddle's exports leave out.

Paddle drops an attribute once its value is fixed, and an output that only training uses.
Paddle-Lite assumes that both are there, and aborts if they are not.
"""

from ..tensors.formats.paddle.program import (
    AttrType,
    Message,
    Model,
    Type,
    arguments,
    attribute,
    copy_program,
    ops,
    variables,
)

# The FLOAT attributes that Paddle-Lite's activations need, with the values that Paddle assumes.
_DEFAULTS = {
    "elu": {"alpha": 1.0},
    "hard_sigmoid": {"slope": 0.2, "offset": 0.5},
    "hard_swish": {"threshold": 6.0, "scale": 6.0, "offset": 3.0},
    "leaky_relu": {"alpha": 0.02},
    "mish": {"threshold": 20.0},
    "relu6": {"threshold": 6.0},
    "softplus": {"beta": 1.0, "threshold": 20.0},
    "swish": {"beta": 1.0},
    "thresholded_relu": {"threshold": 1.0},
}
_NEED_XSHAPE = {"flatten_contiguous_range"}  # an output for the input's shape, which no op reads


def with_defaults(model: Model) -> Model:
    """Return a copy with the missing parts added, or the model itself if none is missing."""
    if not any(_missing_attributes(op) or _lacks_xshape(op) for op in ops(model.program)):
        return model
    program = copy_program(model.program)
    taken = {var.name for var in variables(program)}
    for block in program.blocks:
        for op in block.ops:
            for name, value in _missing_attributes(op).items():
                op.attrs.add(name=name, type=AttrType.FLOAT, f=value)
            if _lacks_xshape(op):
                _add_xshape(block, op, taken)
    return model._replace(program=program, original=None)


def _missing_attributes(op: Message) -> dict[str, float]:
    defaults = _DEFAULTS.get(op.type, {})
    return {name: value for name, value in defaults.items() if not attribute(op, name)}


def _lacks_xshape(op: Message) -> bool:
    return op.type in _NEED_XSHAPE and not arguments(
        slot for slot in op.outputs if slot.parameter == "XShape"
    )


def _add_xshape(block: Message, op: Message, taken: set[str]) -> None:
    name = f"xshape_{len(taken)}"
    while name in taken:
        name += "_"
    taken.add(name)
    tensor = {"data_type": Type.FP32, "dims": [-1]}
    block.vars.add(name=name, type={"kind": Type.LOD_TENSOR, "lod_tensor": {"tensor": tensor}})
    slot = next((slot for slot in op.outputs if slot.parameter == "XShape"), None)
    (slot or op.outputs.add(parameter="XShape")).arguments.append(name)
