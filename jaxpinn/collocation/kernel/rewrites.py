"""The elementwise primitives that a kernel has, and others written in terms of them."""

import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

NATIVE = {
    *("add", "sub", "mul", "div", "neg", "abs", "sign", "min", "max", "clamp", "round"),
    *("square", "one_minus_square", "rsqrt", "exp", "exp2", "log", "log2", "logistic"),
    *("sin", "cos", "tanh", "atan2", "erf", "convert_element_type", "select_n"),
    *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "xor", "not"),
}


def power(x: Array, y: Array) -> Array:
    magnitude = jnp.where(y == 0, 1, jnp.exp(y * jnp.log(jnp.abs(x))))
    parity = jnp.abs(y - 2 * lax.round(y / 2, lax.RoundingMethod.TO_NEAREST_EVEN))
    of_negative = jnp.where(parity == 0, magnitude, jnp.where(parity == 1, -magnitude, jnp.nan))
    return jnp.where(x < 0, of_negative, magnitude)


def integer_power(x: Array, y: int) -> Array:
    if y < 0:
        return 1 / integer_power(x, -y)
    return x**y if y > 1 else x if y else jnp.ones_like(x)


def log1p(x: Array) -> Array:
    """The quotient undoes the rounding of 1 + x."""
    rounded = 1 + x
    return jnp.where(rounded == 1, x, jnp.log(rounded) * (x / (rounded - 1)))


def expm1(x: Array) -> Array:
    return jnp.tanh(x / 2) * (jnp.exp(x) + 1)


def cosh(x: Array) -> Array:
    return (jnp.exp(x) + jnp.exp(-x)) / 2


REWRITES: dict[str, Callable[..., Any]] = {  # by primitive: f(*operands, **parameters)
    "add_any": operator.add,
    "copy": lambda x: x,
    "stop_gradient": lambda x: x,
    "pow": lambda x, y: power(x, y.astype(x.dtype)),
    "integer_pow": integer_power,
    "sqrt": lambda x, **_: jnp.where((x == 0) | (x == jnp.inf), x, x * lax.rsqrt(x)),
    "log1p": lambda x, **_: log1p(x),
    "expm1": lambda x, **_: expm1(x),
    "cosh": cosh,
    "sinh": lambda x: jnp.tanh(x) * cosh(x),
    "tan": lambda x, **_: jnp.sin(x) / jnp.cos(x),
    "atan": lambda x: lax.atan2(x, jnp.ones_like(x)),
}
