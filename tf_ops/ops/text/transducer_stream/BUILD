load("//tf_ops:rules.bzl", "seqops_op")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_op(uses = [
    "//tf_ops/ops/ctc/common",
    "//tf_ops/ops/text/common",
    "//tf_ops/ops/text/search",
    "//tf_ops/ops/text/spell",
    "//tf_ops/ops/text/stream",
    "//tf_ops/ops/transducer/search",
])
