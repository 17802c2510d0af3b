"""The transducer's losses and its search. tf_ops/ops/transducer/common/cells.h has the terms."""
