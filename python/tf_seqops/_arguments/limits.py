"""The limits are in `seqops._native.limits`. Import them from there."""

from seqops._native.limits import *  # noqa: F403
