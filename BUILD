alias(
    name = "library",
    actual = "//tf_ops:libseqops.so",
)

alias(
    name = "stable_library",
    actual = "//tf_ops:libseqops_stable.so",
)

alias(
    name = "neutral_library",
    actual = "//tf_ops:libseqops_neutral.so",
)

cc_library(
    name = "script_ranges",
    textual_hdrs = ["python/seqops/_vocabulary/scripts.inc"],
    visibility = ["//tf_ops:__subpackages__"],
)
