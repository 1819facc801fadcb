"""A function's hints as Candid: its parameters and its results."""

from collections.abc import Sequence
from inspect import Parameter, signature, unwrap
from typing import Any, Self, get_args, get_origin

from cannery.cdk._candid import DeclaredMethod, HintError, Method, Mode, Signature
from cannery.cdk._decorators import Function
from cannery.cdk._errors import mistake

_POSITIONAL = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD


def _spread(hint: Any) -> Sequence[Any]:
    """`None` is no result, a tuple of fixed length is several, and all else is one."""
    several = get_origin(hint) is tuple and ... not in get_args(hint)
    return get_args(hint) if several or hint is None else (hint,)


class Results:
    """Converts between what a function returns and a reply."""

    __slots__ = ("_codec", "_is_one", "hints")

    def __init__(self, hint: Any, namespace: dict[str, Any] | None = None) -> None:
        self.hints = _spread(hint)
        self._is_one = self.hints == (hint,)
        self._codec = Signature(self.hints, namespace)

    def encode(self, result: Any) -> bytes:
        if self._is_one or not isinstance(result, tuple):
            return self._codec.encode((result,) if self.hints or result is not None else ())
        return self._codec.encode(result)

    def decode(self, reply: bytes) -> Any:
        values = self._codec.decode(reply)
        return values[0] if self._is_one else tuple(values) or None


class Hints:
    """Raises `DefinitionError` unless all that a caller sees of `function` has a Candid type."""

    def __init__(self, function: Function, *, in_class: bool, with_result: bool = True) -> None:
        self._function = function
        self._namespace = unwrap(function).__globals__
        self._name = function.__name__
        try:
            whole = signature(function, eval_str=True)
        except (NameError, AttributeError, SyntaxError, TypeError) as error:
            problem = f"The hints of `{self._name}` cannot be evaluated: {error}."
            advice = "Define or import what they name at the top level, not under TYPE_CHECKING."
            raise mistake(function, f"{problem} {advice}") from None
        parameters = list(whole.parameters.values())
        if in_class and not parameters:
            raise mistake(function, f"`{self._name}` is in a class, so give it `self`.")
        self.parameters = parameters[in_class:]
        self._hints = [self._hint_of(parameter) for parameter in self.parameters]
        self._result = whole.return_annotation if with_result else None
        if self._result is Parameter.empty:
            advice = "Add one, or `-> None` if it returns nothing."
            raise mistake(function, f"`{self._name}` has no hint for its result. {advice}")

    def compile(self) -> Self:
        """A step of its own, because the hints of a service may name that service."""
        self.arguments = self._compile_arguments()
        self.results = self._compile_results()
        return self

    def method(self, mode: Mode = "update") -> Method:
        return DeclaredMethod(self._hints, _spread(self._result), mode, self._namespace)

    def _hint_of(self, parameter: Parameter) -> Any:
        subject = f"The parameter `{parameter.name}` of `{self._name}`"
        if parameter.kind not in _POSITIONAL:
            advice = "Candid has a fixed list of arguments: make it a plain parameter, or a list."
            raise mistake(self._function, f"{subject} is {parameter.kind.description}. {advice}")
        if parameter.annotation is Parameter.empty:
            advice = f"Give it one, such as `{parameter.name}: str`."
            raise mistake(self._function, f"{subject} has no type hint. {advice}")
        return parameter.annotation

    def _compile_arguments(self) -> Signature:
        try:
            return Signature(self._hints, self._namespace)
        except HintError as error:
            subject = next(filter(self._is_unsupported, self.parameters), self.parameters[0])
            message = f"The parameter `{subject.name}` of `{self._name}`: {error}"
            raise mistake(self._function, message) from None

    def _is_unsupported(self, parameter: Parameter) -> bool:
        try:
            Signature([parameter.annotation], self._namespace)
        except HintError:
            return True
        return False

    def _compile_results(self) -> Results:
        try:
            return Results(self._result, self._namespace)
        except HintError as error:
            raise mistake(self._function, f"The result of `{self._name}`: {error}") from None
