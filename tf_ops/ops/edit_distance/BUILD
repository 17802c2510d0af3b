load("//tf_ops:rules.bzl", "seqops_op")

package(default_visibility = ["//tf_ops:__subpackages__"])

seqops_op(uses = ["//tf_ops/ops/text/spell"])
