load("//tf_ops:rules.bzl", "seqops_library", "seqops_test")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "threads",
    srcs = ["own_threads.cc"],
    hdrs = [
        "openmp_threads.h",
        "own_threads.h",
    ],
    deps = ["//tf_ops/core"],
)

seqops_test(
    name = "own_threads_test",
    deps = [":threads"],
)

seqops_test(
    name = "openmp_threads_test",
    deps = [":threads"],
)
