"""A formula's factors, worked out from their syntax trees by the tables below. No text is ever run as code."""

import ast
import keyword
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesreg.guards.arguments import ElementError
from bayesreg.inputs.frames import Levels
from bayesreg.inputs.transforms import STATEFUL, State
from bayesreg.messages.labels import level_name, listing

_ONE_ARGUMENT = ["log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "square", "abs", "sign", "floor", "ceil"]
_ONE_ARGUMENT += ["sin", "cos", "tan", "tanh"]
_ARITY = dict.fromkeys(_ONE_ARGUMENT, 1) | {"minimum": 2, "maximum": 2, "power": 2, "clip": 3, "where": 3}
_FUNCTIONS = {prefix + name: (getattr(np, name), arity) for name, arity in _ARITY.items() for prefix in ("", "np.")}
_FUNCTIONS |= {"I": (lambda x: x, 1), "logit": (lambda x: np.log(x / (1 - x)), 1)}
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power,
    ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or, ast.Invert: np.logical_not,
    ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Lt: np.less, ast.LtE: np.less_equal,
    ast.Gt: np.greater, ast.GtE: np.greater_equal,
}  # fmt: skip
_QUOTED = re.compile(r"""`([^`]*)`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_GUARD = " (a column)"
_LONGEST, _DEEPEST = 1000, 50
_LOGIC = (ast.BitAnd, ast.BitOr, ast.Invert)
_OTHER_SPELLINGS = {  # R's and patsy's.
    **dict.fromkeys(["offset", "strata"], "it must be added as a term of its own, in the model's own formula"),
    "weights": "give the column's name as weights=",
    "cbind": "give the proportion as the response, and the trials as weights=",
    "Q": "put an odd name in `backticks`",
    "ifelse": "write where(condition, a, b)",
    "standardize": "write scale(x)",
    **dict.fromkeys(["factor", "as.factor", "ordered"], "write C(x)"),
    **dict.fromkeys(["ns", "cr", "rcs", "te", "ti"], "write s(x), or bs(x, df=5)"),
}


def guard_keywords(formula: str) -> str:
    """formulaic strips the backticks from a name like `yield` inside a call, and Python then reads it as its keyword.

    So there such a name gets a mark that makes it no identifier, which ``unguarded`` takes off again.
    """
    from formulaic.parser.algos import tokenize

    def marked(found: re.Match[str]) -> str:
        return f"`{found[1]}{_GUARD}`" if found[1] and keyword.iskeyword(found[1]) else found[0]

    for token in list(tokenize(formula)):
        if token.kind and token.kind.value == "python":
            formula = formula.replace(token.token, _QUOTED.sub(marked, token.token))
    return formula


def unguarded(text: str) -> str:
    return text.replace(f"{_GUARD}`", "`")


class Expression:
    """A checked factor. ``columns`` are those it reads; ``categorical`` says that C() encloses it."""

    def __init__(self, text: str) -> None:
        self.text, self.columns, self._quoted = text, list[str](), dict[str, str]()
        if len(text) > _LONGEST:
            raise ValueError(f"the formula's {text[:40]!r}... is over {_LONGEST} characters; make it a column")
        try:
            self._root = ast.parse(_QUOTED.sub(self._alias, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise ValueError(f"the formula's {text!r} is not an expression; put odd names in `backticks`") from None
        self.categorical = False
        self._by: ast.expr | None = None
        match self._root:
            case ast.Call(ast.Name("C"), [inner], []):
                self._root, self.categorical = inner, True
        self._check(self._root, 0)

    @property
    def column(self) -> str | None:
        """The column, if it is nothing more than one."""
        return self.columns[0] if isinstance(self._root, ast.Name) else None

    @property
    def is_smooth(self) -> bool:
        return isinstance(self._root, ast.Call) and _dotted(self._root.func) == "s"

    @property
    def factors(self) -> list["Expression"]:
        """s(x, by=g) is the product of s(x) and g. Any other is its own only factor."""
        if self._by is None or not isinstance(root := self._root, ast.Call):
            return [self]
        curve = ast.Call(root.func, root.args, [option for option in root.keywords if option.arg != "by"])
        texts = (ast.unparse(node) for node in (curve, self._by))
        return [Expression(re.sub(r"\w+", lambda found: self._spelled(found[0]), text)) for text in texts]

    def _spelled(self, word: str) -> str:
        return f"`{self._quoted[word]}`" if word in self._quoted else word

    @property
    def lacks_first_spline(self) -> bool:
        """Whether it is a B-spline basis whose first function is left to the intercept, as bs does by default."""
        if not (isinstance(self._root, ast.Call) and _dotted(self._root.func) == "bs"):
            return False
        given = [*self._root.args[4:5], *(o.value for o in self._root.keywords if o.arg == "include_intercept")]
        return not any(getattr(node, "value", True) for node in given)

    @property
    def stepped(self) -> set[str]:
        """The columns in which it may jump."""
        steps = [self._root] if self.categorical else filter(_is_step, ast.walk(self._root))
        names = {node.id for step in steps for node in ast.walk(step) if isinstance(node, ast.Name)}
        return {self._quoted.get(name, name) for name in names}.intersection(self.columns)

    def refuse_loose_logic(self) -> None:
        """& and | bind more tightly than comparisons: a > 2 & t is a > (2 & t). Stored formulas are exempt."""
        for node in (node for node in ast.walk(self._root) if isinstance(node, ast.Compare)):
            left, right = node.left, node.comparators[0]
            # A side in parentheses ends short of the comparison's own end.
            sides = (left, left.col_offset == node.col_offset), (right, right.end_col_offset == node.end_col_offset)
            if any(bare and isinstance(getattr(side, "op", None), _LOGIC) for side, bare in sides):
                raise ValueError(
                    f"in the formula's {self.text!r}, &, | and ~ act before the comparison; put each comparison in its "
                    "own parentheses, as in I((a > 2) & t)"
                )

    def _alias(self, found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        alias = f"_{len(self._quoted)}"
        while alias in self.text:
            alias += "_"
        self._quoted[alias] = found[1]
        return alias

    def _check(self, node: ast.expr, depth: int) -> None:
        parts: list[ast.expr] | None = None
        match node:
            case ast.Name(name):
                self.columns.append(self._quoted.get(name, name))
                parts = []
            case ast.Constant(int() | float() | str()):
                parts = []
            case ast.List(items) if not any(isinstance(inner, ast.Name) for inner in ast.walk(node)):
                parts = items
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                parts = [operand]
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
                parts = [left, right]
            case ast.Call(ast.Name("s"), args, options) if len(args) != 1 or {o.arg for o in options} - {"k", "by"}:
                raise ValueError(
                    f"the formula's {self.text!r} cannot be read; write s(x), s(x, k=20) or s(x, by=g), for one column"
                )
            case ast.Call(ast.Name("s"), [x], options) if not depth and (by := [o for o in options if o.arg == "by"]):
                self._by = by[0].value
                parts = [x, *(option.value for option in options if option.arg != "by")]
            case ast.Call(ast.Name(name), [_, *_] as args, options) if name in STATEFUL:
                parts = args + [option.value for option in options] if all(o.arg for o in options) else None
            case ast.Call(function, args, []) if _FUNCTIONS.get(_dotted(function), (None, -1))[1] == len(args):
                parts = args
        if parts is None and (spelling := _right_spelling(node)):
            raise ValueError(f"the formula's {self.text!r} cannot be read; {spelling}")
        if parts is None or depth > _DEEPEST:
            raise ValueError(
                f"the formula's {self.text!r} is not allowed, because formulas run no code. They take column names, "
                f"numbers, arithmetic, comparisons, C(x) around a whole factor, and I, logit, "
                f"{', '.join([*STATEFUL, *_ARITY])}. Compute anything else as a column of the frame"
            )
        for part in parts:
            self._check(part, depth + 1)

    def evaluate(self, read: Callable[[str], Any], states: list[State], learning: bool) -> Any:
        """Levels, or finite numbers with a row for each of the frame's. Learning appends to ``states``."""
        try:
            with np.errstate(all="ignore"):
                value = _Evaluation(lambda name: read(self._quoted.get(name, name)), states, learning).value(self._root)
            return value if isinstance(value, Levels) else _finite(value)
        except _NotFinite as error:
            cause = f"the formula's {self.text!r} cannot be worked out: it is {error.value}"
            raise ElementError(cause, (error.row,), "and must be finite", by_row=True) from None
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            raise ValueError(f"the formula's {self.text!r} cannot be worked out: {error}") from None


def _is_step(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return _dotted(node.func).removeprefix("np.") in ("sign", "floor", "ceil")
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), (ast.FloorDiv, ast.Mod, *_LOGIC))


class _NotFinite(ArithmeticError):
    def __init__(self, value: float, row: int) -> None:
        self.value, self.row = value, row


def _right_spelling(node: ast.expr) -> str | None:
    """For what other tools' formulas allow."""
    match node:
        case ast.Call(function) if ast.unparse(function) in _OTHER_SPELLINGS:
            return _OTHER_SPELLINGS[ast.unparse(function)]
        case ast.Call(ast.Name("C"), [_, _]):
            return "write C(x), and give its reference level as reference="
        case ast.BinOp(op=ast.BitXor()):
            return "write ** for a power"
        case ast.BoolOp() | ast.UnaryOp(op=ast.Not()) | ast.Compare(ops=[_, _, *_]):
            return "join comparisons by &, | and ~, each in its own parentheses, as in I((a > 1) & (a < 3))"
        case ast.Attribute(ast.Name()):
            return f"put a name with a dot in backticks, as in `{ast.unparse(node)}`"
    return None


def _dotted(node: ast.expr) -> str:
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name("np"), name):
            return f"np.{name}"
    return ""


def _numbers(value: Any) -> Any:
    if isinstance(value, Levels | str):
        raise ValueError("text and categories can only be compared with a constant, by == or !=")
    return np.asarray(value, dtype=float)


def _finite(value: Any) -> Any:
    value = _numbers(value)
    if not value.ndim:
        raise ValueError("it uses no column")
    if not (finite := np.isfinite(value)).all():
        raise _NotFinite(value[~finite][0], int(np.nonzero(~finite)[0][0]))
    return value


class _Evaluation:
    def __init__(self, read: Callable[[str], Any], states: list[State], learning: bool) -> None:
        self.read, self.states, self.learning, self.calls = read, states, learning, 0

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self.read(name)
            case ast.Constant(constant):
                return constant
            case ast.List(items):
                return [float(self.value(item)) for item in items]
            case ast.UnaryOp(op, operand):
                return self._apply(_OPERATORS[type(op)], [self.value(operand)])
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._binary(op, self.value(left), self.value(right))
            case ast.Call(ast.Name(name)) if name in STATEFUL:
                return self._stateful(name, node)
        assert isinstance(node, ast.Call)
        return self._apply(_FUNCTIONS[_dotted(node.func)][0], [self.value(arg) for arg in node.args])

    def _apply(self, function: Any, values: list[Any]) -> Any:
        if any(isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 1) for value in values):
            raise ValueError("lists, poly, bs and s cannot be used inside arithmetic or other functions")
        return _numbers(function(*map(_numbers, values)))

    def _binary(self, op: ast.AST, left: Any, right: Any) -> Any:
        levels, other = (right, left) if isinstance(right, Levels) else (left, right)
        if isinstance(levels, Levels) and isinstance(op, ast.Eq | ast.NotEq) and isinstance(other, str | int | float):
            if self.learning and level_name(other) not in levels.names:
                raise ValueError(f"no row has the level {other!r}; the levels are {listing(sorted(levels.names), 10)}")
            equal = np.array([name == level_name(other) for name in levels.names], dtype=bool)[levels.codes]
            return _numbers(equal == isinstance(op, ast.Eq))
        return self._apply(_OPERATORS[type(op)], [left, right])

    def _stateful(self, name: str, call: ast.Call) -> Any:
        x, *rest = (self.value(arg) for arg in call.args)
        options = {str(option.arg): self.value(option.value) for option in call.keywords}
        x = _finite(self._apply(np.positive, [x]))
        if self.learning:
            self.states.append({})
        state, self.calls = self.states[self.calls], self.calls + 1
        if not (self.learning or state or options.get("raw") or (name == "poly" and rest[1:] and rest[1])):
            raise ValueError(f"what {name} learned from the training rows is lost; fit the model again")
        return STATEFUL[name](state, x, *rest, **options)
