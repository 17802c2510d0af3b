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
