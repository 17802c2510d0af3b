load(":rules.bzl", "seqops_shared_library")

package(default_visibility = ["//tf_ops:__subpackages__"])

exports_files(["exports.lds"])

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

config_setting(
    name = "with_cuda",
    define_values = {"cuda": "true"},
)

_KERNELS = ["//tf_ops/ops:cpu_kernels"] + select({
    ":with_cuda": ["//tf_ops/ops:cuda_kernels"],
    "//conditions:default": [],
})

# For the package `seqops`, and for any program that has no TensorFlow.
seqops_shared_library(
    name = "libseqops_neutral.so",
    tensorflow = None,
    deps = _KERNELS + [
        "//tf_ops/adapters/c_api",
        "//tf_ops/adapters/c_api/text",
        "//tf_ops/adapters/xla:handler_for_jax",
    ],
)

# For one series of TensorFlow. Like the next, it has its own copy of the kernels, since users copy
# this one file to where they serve a model.
seqops_shared_library(
    name = "libseqops.so",
    deps = _KERNELS + [
        "//tf_ops/adapters/c_api",
        "//tf_ops/adapters/tensorflow:on_load",
    ],
)

# For any TensorFlow from 2.15 on. It has no kernels for a GPU or for XLA.
seqops_shared_library(
    name = "libseqops_stable.so",
    tensorflow = "//tf_ops/adapters/tensorflow_c:stubs",
    deps = [
        "//tf_ops/adapters/c_api",
        "//tf_ops/adapters/tensorflow_c:on_load",
        "//tf_ops/ops:cpu_kernels",
    ],
)
