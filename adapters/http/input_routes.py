"""A learner's inputs, the photos in them, and the stop."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response

from ...domain.errors import TooLarge
from ...domain.inputs import Input
from ...domain.limits import MAX_MESSAGE_BYTES, MIB
from ...domain.values import as_list, as_object, as_text
from ...projections.pictures import MediaLimits
from ...projections.summary import ChatState
from .access import LearnerRoute
from .context import Key, Server, log_of, services_of
from .tokens import Holder

_IMAGE_HEADERS = {
    # Erasure and signing out must leave no copy in a cache.
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; sandbox",
}


class InputRoute(LearnerRoute):
    """A learner's body may be larger than on other routes, by its photos alone."""

    learner_body_bytes = MAX_MESSAGE_BYTES

    @staticmethod
    def photo_bytes(body: Any) -> int:
        images = as_list(as_object(body).get("images"))
        return sum([len(as_text(as_object(image).get("data"))) for image in images])

    async def _with_body(
        self, request: Request, server: Server, holder: Holder, *, as_json: bool
    ) -> Request:
        request = await super()._with_body(request, server, holder, as_json=as_json)
        size, most = len(await request.body()), LearnerRoute.learner_body_bytes
        is_large = size > most and not holder.is_service
        if is_large and size - (self.photo_bytes(await request.json()) if as_json else 0) > most:
            raise TooLarge(f"the body, images aside, is larger than the limit of {most // MIB} MiB")
        return request


class _StopRoute(LearnerRoute):
    # A learner who has used up their inputs can still stop.
    allowance = "stops"


_TAGS: list[Any] = ["Learner or service token"]
router = APIRouter(prefix="/v1", route_class=InputRoute, tags=_TAGS)
stops = APIRouter(prefix="/v1", route_class=_StopRoute, tags=_TAGS)


@router.post("/chats/{chat_id}/inputs")
async def send(
    request: Request, chat_id: str, given: Annotated[Input, Body()], key: Key
) -> ChatState:
    """Record an input. No model runs."""
    await services_of(request).hub.heed_dismissal(chat_id)
    return await log_of(request).send(chat_id, given, idempotency_key=key)


@router.get(
    "/chats/{chat_id}/images/{position}/{index}",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in sorted(MediaLimits().types)}}},
)
async def image(request: Request, chat_id: str, position: int, index: int) -> Response:
    """One of the images that a message refers to."""
    file = await log_of(request).image(chat_id, position, index)
    return Response(file.content, headers=_IMAGE_HEADERS, media_type=file.mime_type)


@stops.post("/chats/{chat_id}/stop")
async def stop(request: Request, chat_id: str, key: Key) -> ChatState:
    """End the running turn, on any server. The chat is free, and no reply is owed."""
    return await services_of(request).hub.stop(chat_id, key)
