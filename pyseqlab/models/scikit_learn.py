"""What scikit-learn asks of an estimator beyond its settings.

Only scikit-learn's own calls, or a caller's request to route metadata, load anything of scikit-learn.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Routed = TypeVar("Routed", bound="ScikitLearnProtocol")

_TAKE_DATA = (
    "fit", "partial_fit", "score", "predict", "predict_proba", "predict_log_proba", "decision_function",
)  # fmt: skip


class ScikitLearnProtocol:
    """Lets a subclass's methods take their data as `X=` and `y=` too, and describes it to scikit-learn."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in _TAKE_DATA:
            if inspect.isfunction(method := vars(cls).get(name)):
                setattr(cls, name, _adapted(method))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(two_d_array=False, string=True))

    def get_metadata_routing(self) -> Any:
        """Which arguments of each method a scikit-learn meta-estimator may pass on."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if "_metadata_request" in vars(self):  # scikit-learn's `clone` copies an attribute of this name.
            return get_routing_for_object(vars(self)["_metadata_request"])
        request = MetadataRequest(owner=type(self).__name__)
        for name in "fit", "score":
            for parameter in _metadata_of(getattr(self, name)):
                # Groups that are given to a search are meant for its splitter, unless the caller says more.
                getattr(request, name).add_request(
                    param=parameter, alias=False if parameter == "groups" else None
                )
        # Pipeline.score always offers this, and fails if its last step has never heard of it.
        request.score.add_request(param="sample_weight", alias=None)
        return request

    def set_fit_request(self: Routed, **aliases: bool | str | None) -> Routed:
        """Ask scikit-learn's metadata routing for arguments of `fit`, as with `sample_weight=True`."""
        return self._request("fit", aliases)

    def set_score_request(self: Routed, **aliases: bool | str | None) -> Routed:
        """Ask scikit-learn's metadata routing for arguments of `score`."""
        return self._request("score", aliases)

    def _request(self: Routed, method: str, aliases: dict[str, bool | str | None]) -> Routed:
        request = self.get_metadata_routing()
        for parameter, alias in aliases.items():
            if parameter not in _metadata_of(getattr(self, method)):
                raise TypeError(f"{type(self).__name__}.{method} takes no metadata called {parameter!r}")
            getattr(request, method).add_request(param=parameter, alias=alias)
        vars(self)["_metadata_request"] = request
        return self


def _metadata_of(method: Callable[..., Any]) -> list[str]:
    """A bound method's parameters after X and y."""
    return list(inspect.signature(method).parameters)[2:]


def _adapted(method: Callable[..., Any]) -> Callable[..., Any]:
    """The method, with X and y as other names for its first two parameters, and ragged results joinable."""
    parameters = list(inspect.signature(method).parameters.values())[1:3]
    names = {
        alias: parameter.name
        for alias, parameter in zip("Xy", parameters, strict=False)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and parameter.name != alias
    }

    @functools.wraps(method)
    def adapted(*arguments: Any, **keywords: Any) -> Any:
        for alias in names.keys() & keywords.keys() if keywords else ():
            if names[alias] in keywords:
                raise TypeError(f"{method.__name__} was given both {alias} and {names[alias]}")
            keywords[names[alias]] = keywords.pop(alias)
        result = method(*arguments, **keywords)
        is_ragged = type(result) is list and result and type(result[0]) is list
        return Rows(result) if is_ragged and _is_in_cross_val_predict() else result

    return adapted


def _is_in_cross_val_predict() -> bool:
    """Whether scikit-learn's function for one fold is a caller, perhaps by way of a pipeline."""
    frame = sys._getframe() if "sklearn.model_selection" in sys.modules else None
    while frame and frame.f_code.co_name != "_fit_and_predict":
        frame = frame.f_back
    return frame is not None


class Rows(list[Any]):
    """A list of lists that `np.concatenate` joins with others row by row, however long the rows are.

    `cross_val_predict` joins the predictions for its folds in that way. No other caller gets one, but
    pickles of 0.2.0 may hold some.
    """

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.concatenate and all(isinstance(part, Rows) for part in arguments[0]):
            return np.fromiter((row for part in arguments[0] for row in part), object)
        return function.__wrapped__(*arguments, **keywords)
