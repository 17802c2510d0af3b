load("//tf_ops:rules.bzl", "seqops_library")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "c_api",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//tf_ops/adapters/threads",
        "//tf_ops/core",
        "//tf_ops/simd",
    ],
    alwayslink = True,
)

cc_test(
    name = "interface_test",
    srcs = ["interface_test.c"],
    copts = [
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Werror",
    ],
    deps = [
        ":c_api",
        "//tf_ops/ops/masked_mean:cpu",
    ],
)
