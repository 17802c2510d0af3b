workspace(name = "tf_seqops")

load("//third_party:cuda.bzl", "cuda_repository")
load("//third_party:repositories.bzl", "configured_repository")

# Bazel's built-in toolchains load these three, and would otherwise download them.
[
    local_repository(
        name = name,
        path = "third_party/stubs/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]

configured_repository(
    name = "tensorflow",
    build_file = "//third_party:tensorflow.BUILD",
    entries = [
        "include",
        "libtensorflow_cc.so.2",
        "libtensorflow_framework.so.2",
    ],
    variable = "SEQOPS_TENSORFLOW_DIR",
)

configured_repository(
    name = "jaxlib",
    build_file = "//third_party:jaxlib.BUILD",
    entries = ["include"],
    variable = "SEQOPS_JAXLIB_DIR",
)

configured_repository(
    name = "highway",
    build_file = "//third_party:highway.BUILD",
    entries = ["include/hwy"],
    variable = "SEQOPS_LIBRARIES_DIR",
)

configured_repository(
    name = "fast_float",
    build_file = "//third_party:fast_float.BUILD",
    entries = ["include/fast_float"],
    variable = "SEQOPS_LIBRARIES_DIR",
)

configured_repository(
    name = "googletest",
    build_file = "//third_party:googletest.BUILD",
    entries = [
        "include/gtest",
        "lib/libgtest.so.1.11.0",
        "lib/libgtest_main.so.1.11.0",
    ],
    variable = "SEQOPS_LIBRARIES_DIR",
)

cuda_repository(name = "cuda")
