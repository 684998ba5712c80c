"""What a template can reach of Salt."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

Functions = Mapping[str, Callable[..., Any]]


def unwrap(dunder: Any) -> Any:
    """The object behind a loader's ``__opts__``, ``__grains__`` or ``__salt__``."""
    return dunder.value() if type(dunder).__name__ == "NamedLoaderContext" else dunder


@contextmanager
def unmasked() -> Iterator[None]:
    """Salt 3008 answers ``pillar.get`` with asterisks, except while it compiles a pillar."""
    try:
        from salt.utils.secret import mask_pillar
    except ImportError:
        yield
        return
    token = mask_pillar.set(False)
    try:
        yield
    finally:
        mask_pillar.reset(token)


class Host:
    """Salt, as seen for one minion."""

    def __init__(
        self, minion_id: str, opts: Any, grains: Any, functions: Functions | None = None
    ) -> None:
        self.minion_id = minion_id
        self.opts: Mapping[str, Any] = unwrap(opts)
        self.grains: Mapping[str, Any] = unwrap(grains) or {}
        self._functions: Functions | None = unwrap(functions)

    @property
    def functions(self) -> Functions:
        """``__salt__``. Tops and runners are given none, so it is loaded as for the pillar."""
        if self._functions is None:
            import salt.loader

            opts = copy.deepcopy(dict(self.opts))
            opts.update(id=self.minion_id, grains=dict(self.grains), file_client="local")
            self._functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
        return self._functions

    def call(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        with unmasked():
            return self.functions[name](*args, **kwargs)
