"""Whether two expressions have the same value, found by trying a few points."""

import ast
import cmath
import re
from collections.abc import Callable

_TOKEN = re.compile(r"sqrt|pi|[a-z]|\d*\.?\d+|\S")
# Words and functions would be taken for products of letters.
_NOT_ALGEBRA = re.compile(r"[a-z]{4}|sin|cos|tan|log|ln|[^-+*/^(). \da-z]|\d \d")
_OPERATORS: dict[type[ast.operator], Callable[[complex, complex], complex]] = {
    ast.Add: complex.__add__,
    ast.Sub: complex.__sub__,
    ast.Mult: complex.__mul__,
    ast.Div: complex.__truediv__,
    ast.Pow: complex.__pow__,
}
_POINTS = (0.37, 1.13, 2.71)


def have_same_value(one: str, other: str) -> bool | None:
    """None if either is not an expression."""
    try:
        trees = _parsed(one), _parsed(other)
        return all(cmath.isclose(*(_value(tree, at) for tree in trees)) for at in _POINTS)
    except (SyntaxError, ValueError, ArithmeticError):
        return None


def _parsed(expression: str) -> ast.expr:
    if _NOT_ALGEBRA.search(expression.replace("sqrt", "")):
        raise ValueError(expression)
    source = " ".join(_TOKEN.findall(expression)).replace("^", "**")
    return ast.parse(re.sub(r"(?<=[\w)])(?<!sqrt) (?=[\w(])", "*", source), mode="eval").body


def _value(node: ast.expr, at: float) -> complex:
    match node:
        case ast.Constant(value=int() | float() as number):
            return complex(number)
        case ast.Name(id="pi"):
            return complex(cmath.pi)
        case ast.Name(id=letter) if len(letter) == 1:
            return 2 + cmath.sin(at * ord(letter))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _value(operand, at) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, at), _value(right, at))
        case ast.Call(func=ast.Name(id="sqrt"), args=[operand]):
            return cmath.sqrt(_value(operand, at))
        case _:
            raise ValueError(node)
