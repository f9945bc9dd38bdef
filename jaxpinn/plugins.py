"""Optimisers and samplers are found by their files, and imported only when they are used."""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path


def names(package: str) -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / package)])]


def builder(package: str, name: str) -> Callable:
    return importlib.import_module(f"jaxpinn.{package}.{name}").build
