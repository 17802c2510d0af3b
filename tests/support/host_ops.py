"""Finds the ops of a graph that would leave a GPU. It needs no GPU, since TensorFlow's usual build
lists its GPU kernels on any machine.

An op leaves if it has no GPU kernel for its types, or if that kernel keeps an array in the host's
memory, as most kernels for int32 do. So does an int32 array that a loop carries or captures, and an
assertion about values. Scalars, shapes and constants are not arrays here, so give each axis of a
test's arguments more than `LONGEST_SHAPE` entries.
"""

import functools
import traceback
from typing import NamedTuple
from unittest import mock

import pytest
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import kernels, op_callbacks

from tf_seqops._runtime.op import OPS

LONGEST_SHAPE = 8
MOST_OUTSIDE_LOOPS = 3

_READ_ONLY_SHAPES = {"Shape", "ShapeN", "Size", "Rank", "BroadcastGradientArgs"}
# The optimiser removes these, or they do no work.
_NO_WORK = {"Placeholder", "Const", "NoOp", "Identity", "IdentityN", "StopGradient", "EnsureShape"}
_NO_WORK |= _READ_ONLY_SHAPES
# A function's int32 arguments and results are on the host anyway, so these cost a copy only in a
# loop.
_VIEWS = {"Reshape", "ExpandDims", "Squeeze"}
_OF_LISTS = {"Pack", "Unpack", "ConcatV2", "Split", "SplitV", "AddN"}


class HostOps(NamedTuple):
    """Each entry is an op's type and name."""

    outside_loops: list[str]
    inside_loops: list[str]


def assert_stays_on_a_gpu(function, *arguments):
    """Requires that no op leaves inside a loop, and that at most three do outside."""
    found = find_host_ops(trace_beside_a_gpu(function, *arguments))
    assert not found.inside_loops, f"These leave in each round of a loop: {found.inside_loops}"
    assert len(found.outside_loops) <= MOST_OUTSIDE_LOOPS, f"These leave: {found.outside_loops}"


def assert_only_text_leaves_a_gpu(function, *arguments):
    """The rule for text, whose ops are the CPU's by design.

    Each op that leaves must have been placed on the CPU on purpose, so that the work on text is
    one stretch there. A round of a loop may hold one op of ours among those.
    """
    graph = trace_beside_a_gpu(function, *arguments)
    leaving = [(op, in_loop) for op, in_loop in walk(graph) if leaves(op)]
    strays = [op.name for op, _ in leaving if "CPU" not in op.device]
    assert not strays, f"These leave, and are not placed on the CPU: {strays}"
    ours = [op.name for op, in_loop in leaving if in_loop and op.type in OPS]
    assert len(ours) <= 1, f"These leave in each round of a loop: {ours}"


def trace_beside_a_gpu(function, *arguments):
    """Returns the graph that `function` gives while the package sees a GPU."""
    if not _gpu_kernels("MatMul"):
        pytest.skip("This build of TensorFlow lists no GPU kernels.")
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    devices = [*tf.config.get_visible_devices("CPU"), gpu]

    def visible(kind=None):
        return [device for device in devices if kind in (None, device.device_type)]

    with mock.patch.object(tf.config, "get_visible_devices", visible):
        traced = tf.function(lambda *given: function(*given), autograph=False)
        return traced.get_concrete_function(*arguments).graph


def find_host_ops(graph):
    found = HostOps([], [])
    for op, in_loop in walk(graph):
        entries = found.inside_loops if in_loop else found.outside_loops
        if _is_loop(op):
            carried = [x for x in op.inputs if x.dtype == tf.int32 and is_array(x)]
            found.inside_loops.extend(f"{op.type} carries {x.name}" for x in carried)
        elif leaves(op) and (in_loop or op.type not in _VIEWS):
            entries.append(f"{op.type} {op.name}")
    return found


def find_racing_ops(function, *arguments):
    """Returns where the package eagerly joins or splits int32 tensors, outside the CPU's scope.

    On a GPU, TensorFlow passes these through one mailbox for all threads.
    """
    found = []

    def note(kind, inputs, attrs, outputs, op_name=None, graph=None):
        kind = tf.compat.as_str(kind)
        if kind in _OF_LISTS and outputs[0].dtype == tf.int32 and tf.executing_eagerly():
            ours = [x for x in traceback.extract_stack() if "/tf_seqops/" in x.filename]
            if ours and "CPU" not in context.context().device_name:
                found.append(f"{kind} at {ours[-1].filename}:{ours[-1].lineno}")

    op_callbacks.add_op_callback(note)
    try:
        function(*arguments)
    finally:
        op_callbacks.remove_op_callback(note)
    return found


def walk(graph, in_loop=False):
    """Yields each op, also of loops, branches and calls, and whether it is inside a loop."""
    for op in graph.get_operations():
        yield op, in_loop
        for name in _functions_called_by(op):
            owner = graph
            while not owner._is_function(name):
                owner = owner.outer_graph
            yield from walk(owner._get_function(name).graph, in_loop or _is_loop(op))


def leaves(op):
    if op.type in _NO_WORK or _functions_called_by(op):
        return False
    if op.type == "Assert":
        return _depends_on_values(op.inputs[0])
    # A tape makes zeros as the gradient of each integer result, and the optimiser drops them.
    if op.type == "ZerosLike" and not op.outputs[0].consumers():
        return False
    return any(map(is_array, _tensors_on_the_host(op)))


def is_array(tensor):
    if tensor.dtype in (tf.resource, tf.variant) or tensor.op.type in _READ_ONLY_SHAPES:
        return False
    count = tensor.shape.num_elements()
    return count is None or count > LONGEST_SHAPE


def _is_loop(op):
    return op.type in ("While", "StatelessWhile")


def _functions_called_by(op):
    attributes = op.node_def.attr.values()
    return [f.name for value in attributes for f in (value.func, *value.list.func) if f.name]


def _depends_on_values(tensor):
    """An assertion about shapes alone waits for nothing on the GPU."""
    waiting, seen = [tensor.op], set()
    while waiting:
        op = waiting.pop()
        if op.type == "Placeholder":
            return True
        if op not in seen and op.type not in _READ_ONLY_SHAPES:
            seen.add(op)
            waiting.extend(x.op for x in op.inputs)
    return False


def _tensors_on_the_host(op):
    tensors = [*op.inputs, *op.outputs]
    if "CPU" in op.device:
        return tensors
    if op.type in OPS:
        return tensors if OPS[op.type].cpu_only else []
    kernel = next((k for k in _gpu_kernels(op.type) if _suits(k, op)), None)
    if kernel is None:
        return tensors
    declared = [*op.op_def.input_arg, *op.op_def.output_arg]
    names = [argument.name for argument in declared for _ in range(_count_of(argument, op))]
    return [x for name, x in zip(names, tensors, strict=True) if name in kernel.host_memory_arg]


@functools.cache
def _gpu_kernels(op_type):
    """TensorFlow falls back to a kernel for "DEFAULT" on any device."""
    listed = kernels.get_registered_kernels_for_op(op_type).kernel
    return [k for device in ("GPU", "DEFAULT") for k in listed if k.device_type == device]


def _suits(kernel, op):
    given = [(op.node_def.attr[x.name].type, x.allowed_values.list.type) for x in kernel.constraint]
    return all(dtype in allowed for dtype, allowed in given if dtype)


def _count_of(argument, op):
    """One argument of a definition may be a list of tensors."""
    if argument.number_attr:
        return op.get_attr(argument.number_attr)
    return len(op.get_attr(argument.type_list_attr)) if argument.type_list_attr else 1
