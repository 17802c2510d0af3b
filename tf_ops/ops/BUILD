# Gathers every folder below this one, so a new op needs no line here.

load("//tf_ops:rules.bzl", "in_every_op", "seqops_library")
load("//third_party:cuda.bzl", "cuda_objects")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "definitions",
    deps = in_every_op("definition"),
)

seqops_library(
    name = "cpu_kernels",
    deps = in_every_op("cpu"),
)

filegroup(
    name = "gpu_sources",
    srcs = in_every_op("gpu_sources") + [
        "//tf_ops/cuda:headers",
        "//tf_ops/cuda:sources",
    ],
)

cuda_objects(
    name = "cuda_objects",
    srcs = [":gpu_sources"],
    tags = ["manual"],
    deps = [":definitions"],
)

seqops_library(
    name = "cuda_kernels",
    srcs = [":cuda_objects"],
    tags = ["manual"],
    deps = [
        ":definitions",
        "@cuda//:runtime",
    ],
    alwayslink = True,
)
