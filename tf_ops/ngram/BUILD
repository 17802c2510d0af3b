load("//tf_ops:rules.bzl", "seqops_library", "seqops_test")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "ngram",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//tf_ops/core",
        "@fast_float",
    ],
)

seqops_test(
    name = "fuzz_test",
    deps = [":ngram"],
)
