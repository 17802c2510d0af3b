load("//tf_ops:rules.bzl", "seqops_library", "seqops_shared_library", "seqops_test")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_library(
    name = "testing",
    testonly = True,
    srcs = [
        "run_op.cc",
        "tensor.cc",
    ],
    hdrs = [
        "run_op.h",
        "tensor.h",
    ],
    deps = [
        "//tf_ops/ops:cpu_kernels",
        "//tf_ops/testing/emulator:kernels",
        "@googletest//:gtest_main",
    ],
)

seqops_test(
    name = "hostile_test",
    # One for each device, since each takes minutes under the sanitisers.
    shard_count = 5,
)

seqops_test(name = "same_bits_test")

seqops_library(
    name = "example_op",
    testonly = True,
    srcs = ["example_op.cc"],
    deps = ["//tf_ops/core"],
    alwayslink = True,
)

seqops_shared_library(
    name = "librival_handler.so",
    testonly = True,
    srcs = ["rival_handler.cc"],
    deps = ["//tf_ops/adapters/xla:handler"],
)
