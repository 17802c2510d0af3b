"""Shows the progress of long work, if tqdm is installed."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(
    title: str, unit: str, total: int | None = None
) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with the units just done.

    The bar is on standard error, and appears only once the work has taken two seconds.
    """
    try:
        from tqdm import tqdm
    except ImportError:
        tqdm = None
    if tqdm is None:
        yield lambda _: None
        return
    with tqdm(desc=title, total=total, unit=unit, unit_scale=True, delay=2, mininterval=0.5) as bar:
        yield bar.update
