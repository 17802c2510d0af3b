"""Importing this refuses a package `seqops` that did not come with this one.

The distributions tf-seqops and seqops both own its files, and pip lets either replace or remove the
other's.
"""

import sys

try:
    import seqops
except ModuleNotFoundError as _error:
    if _error.name != "seqops":
        raise
    _found = None
else:
    _found = getattr(seqops, "__version__", None)  # An uninstall may leave an empty folder.

if _found != (_wanted := sys.modules["tf_seqops"].__version__):
    raise ImportError(
        f"tf-seqops {_wanted} comes with its own package seqops, but that is "
        f"{f'now version {_found}' if _found else 'gone'}. Installing or removing the distribution "
        "seqops does this. Run `pip uninstall seqops tf-seqops`, and then install only tf-seqops."
    )
