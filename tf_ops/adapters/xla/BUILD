load("//tf_ops:rules.bzl", "seqops_library")

package(default_visibility = ["//tf_ops:__subpackages__"])

# A runtime refuses a handler that was built with newer headers than its own, so there is one for
# each runtime. Either sees only the three headers of XLA's foreign function interface.
[
    seqops_library(
        name = name,
        srcs = ["handler.cc"],
        hdrs = [
            "custom_call.h",
            "handler.h",
        ],
        deps = [
            "//tf_ops/core",
            headers,
        ],
        alwayslink = True,
    )
    for name, headers in [
        ("handler", "@tensorflow//:xla_ffi"),
        ("handler_for_jax", "@jaxlib//:xla_ffi"),
    ]
]

seqops_library(
    name = "lowering",
    srcs = [
        "dynamic_shapes.cc",
        "dynamic_shapes.h",
        "lowering.cc",
    ],
    hdrs = ["lowering.h"],
    deps = [
        ":handler",
        "//tf_ops/adapters/tensorflow:nodes",
        "//tf_ops/adapters/tensorflow:specs",
        "@tensorflow//:xla",
    ],
)
