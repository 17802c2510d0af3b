package(default_visibility = ["//tf_ops:__subpackages__"])

filegroup(
    name = "headers",
    srcs = glob(["*.cu.h"]),
)

filegroup(
    name = "sources",
    srcs = glob(["*.cu.cc"]),
)
