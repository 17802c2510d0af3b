"""The table for JAX."""

import jax.numpy as jnp

from seqops.jax._framework import JAX
from tf_seqops._backends.over_seqops import table_of

BACKEND = table_of(JAX, copy=jnp.copy)
