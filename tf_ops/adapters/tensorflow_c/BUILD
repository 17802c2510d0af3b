# The adapter of the stable library, which knows only TensorFlow's C API.

load("//tf_ops:rules.bzl", "seqops_library", "seqops_test")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "threads",
    srcs = ["threads.cc"],
    hdrs = ["threads.h"],
    deps = ["//tf_ops/core"],
    alwayslink = True,
)

seqops_test(
    name = "threads_test",
    deps = [":threads"],
)

seqops_library(
    name = "on_load",
    srcs = [
        "kernel.cc",
        "kernel.h",
        "on_load.cc",
    ],
    deps = [
        ":threads",
        "//tf_ops/adapters/tensorflow:specs",
        "//tf_ops/adapters/threads",
        "@tensorflow//:c_api",
    ],
    alwayslink = True,
)

# Linking with a real TensorFlow would bind each function to a symbol version that older ones lack.
# These empty libraries lend only their names, so that the loader looks in the real ones.
[
    cc_binary(
        name = name,
        linkopts = ["-Wl,-soname," + name],
        linkshared = True,
    )
    for name in [
        "libtensorflow_cc.so.2",
        "libtensorflow_framework.so.2",
    ]
]

filegroup(
    name = "stubs",
    srcs = [
        ":libtensorflow_cc.so.2",
        ":libtensorflow_framework.so.2",
    ],
)
