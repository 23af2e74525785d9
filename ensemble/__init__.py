"""Make sequence taggers better by combining them.

`__init__.pyi` lists the public names. Each is imported when first used, to keep start-up quick.
"""

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [*__all__, "__version__"]


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version("ensemble-taggers")
    return _load(name)
