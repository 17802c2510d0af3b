load("//tf_ops:rules.bzl", "seqops_library", "seqops_shared_library", "seqops_test")

package(
    default_testonly = True,
    default_visibility = ["//tf_ops:__subpackages__"],
)

# GCC does not know `#pragma unroll`.
_CUDA_COPTS = ["-Wno-unknown-pragmas"]

# Its cuda_runtime.h takes the place of CUDA's, so the kernels need not know of the emulator.
seqops_library(
    name = "emulator",
    srcs = [
        "emulator.cc",
        "fibre.cc",
        "fibre.h",
        "stream.cc",
    ],
    hdrs = [
        "emulator.h",
        "include/cuda_runtime.h",
        "stream.h",
        "//tf_ops/cuda:headers",
    ],
    includes = ["include"],
    deps = ["//tf_ops/core"],
)

seqops_library(
    name = "kernels",
    srcs = ["//tf_ops/ops:gpu_sources"],
    copts = _CUDA_COPTS,
    deps = [
        ":emulator",
        "//tf_ops/ops:definitions",
    ],
    alwayslink = True,
)

seqops_test(
    name = "emulator_test",
    copts = _CUDA_COPTS,
)

_CONTENTS = [
    ":kernels",
    "//tf_ops/adapters/c_api",
    "//tf_ops/ops:cpu_kernels",
    "//tf_ops/testing:example_op",
]

# Gives TensorFlow the GPU's adapters and kernels in place of the CPU's.
seqops_shared_library(
    name = "libseqops_emulated.so",
    srcs = [
        "exports.cc",
        "on_load.cc",
        "xla_handler.cc",
    ],
    deps = _CONTENTS + ["//tf_ops/adapters/tensorflow"],
)

# Gives PyTorch and JAX the GPU's kernels, with no TensorFlow.
seqops_shared_library(
    name = "libseqops_for_jax.so",
    srcs = [
        "exports.cc",
        "xla_handler.cc",
    ],
    tensorflow = None,
    deps = _CONTENTS + [
        "//tf_ops/adapters/xla:handler_for_jax",
    ],
)
