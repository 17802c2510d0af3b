load("//tf_ops:rules.bzl", "seqops_library")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "specs",
    srcs = ["specs.cc"],
    hdrs = ["specs.h"],
    deps = ["//tf_ops/core"],
)

seqops_library(
    name = "nodes",
    hdrs = [
        "node.h",
        "registration.h",
    ],
    deps = [
        ":specs",
        "//tf_ops/core",
        "@tensorflow//:framework",
    ],
)

seqops_library(
    name = "tensorflow",
    srcs = [
        "definitions.cc",
        "kernels.cc",
        "platform.cc",
    ],
    hdrs = [
        "definitions.h",
        "kernels.h",
        "platform.h",
    ],
    deps = [
        ":nodes",
        ":specs",
        "//tf_ops/adapters/xla:handler",
        "//tf_ops/adapters/xla:lowering",
        "@tensorflow//:xla",
    ],
)

seqops_library(
    name = "on_load",
    srcs = ["on_load.cc"],
    deps = [":tensorflow"],
    alwayslink = True,
)
