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

seqops_shared_library(
    name = "libseqops.so",
    deps = [
        "//tf_ops/adapters/c_api",
        "//tf_ops/adapters/c_api/text",
        "//tf_ops/adapters/tensorflow:on_load",
        "//tf_ops/ops:cpu_kernels",
    ] + select({
        ":with_cuda": ["//tf_ops/ops:cuda_kernels"],
        "//conditions:default": [],
    }),
)

# For any TensorFlow from 2.15 on. It has no kernels for a GPU or for XLA.
seqops_shared_library(
    name = "libseqops_stable.so",
    tensorflow = "//tf_ops/adapters/tensorflow_c:stubs",
    deps = [
        "//tf_ops/adapters/c_api",
        "//tf_ops/adapters/c_api/text",
        "//tf_ops/adapters/tensorflow_c:on_load",
        "//tf_ops/ops:cpu_kernels",
    ],
)
