load("//tf_ops:rules.bzl", "seqops_op")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_op(uses = [
    "//tf_ops/ops/ctc/common",
    "//tf_ops/ops/edit_distance",
])
