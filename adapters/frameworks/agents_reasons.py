"""The Agents SDK drops a chat completion's finish reason, so it is read on its way in."""

from collections.abc import AsyncIterator, Callable
from copy import copy
from typing import Any, cast


class FinishReasons:
    """Follows the models of one run. `newest` is the provider's own word."""

    def __init__(self, *other_apis: type) -> None:
        self._other_apis = other_apis
        self.newest: str | None = None

    def model(self, model: Any) -> Any:
        """A copy that tells its reasons. A name, or a model of another API, stays as it is."""
        # The SDK's models have no public place between the provider's reply and its conversion.
        fetch = getattr(model, "_fetch_response", None)
        if fetch is None or isinstance(model, self._other_apis):
            return model

        async def fetched(*args: Any, **kwargs: Any) -> Any:
            answer = await fetch(*args, **kwargs)
            if isinstance(answer, tuple):
                response, stream = cast("tuple[Any, Any]", answer)
                return response, _Chunks(stream, self._note)
            self._note(answer)
            return answer

        twin = copy(model)
        twin._fetch_response = fetched
        return twin

    def provider(self, provider: Any) -> Any:
        return _Models(provider, self.model)

    def _note(self, completion: Any) -> None:
        for choice in getattr(completion, "choices", None) or ():
            self.newest = getattr(choice, "finish_reason", None) or self.newest


class _Proxy:
    def __init__(self, inner: Any, follow: Callable[[Any], Any]) -> None:
        self._inner, self._follow = inner, follow

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)


class _Models(_Proxy):
    def get_model(self, model_name: str | None) -> Any:
        return self._follow(self._inner.get_model(model_name))


class _Chunks(_Proxy):
    async def __aiter__(self) -> AsyncIterator[Any]:
        async for chunk in self._inner:
            self._follow(chunk)
            yield chunk
