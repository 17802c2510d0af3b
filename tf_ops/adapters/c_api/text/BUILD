load("//tf_ops:rules.bzl", "seqops_library")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "text",
    srcs = glob(["*.cc"]),
    deps = [
        "//tf_ops/adapters/c_api",
        "//tf_ops/ngram",
        "//tf_ops/ops/text/search:definition",
        "//tf_ops/ops/text/tables:definition",
    ],
    alwayslink = True,
)
