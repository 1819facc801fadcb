"""The server's routes. Who may use which is for the gate and the teacher's token to say."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, Field
from starlette.types import ASGIApp

from cannery.errors import CanneryError, Halted, UsageError
from cannery.workshop.classroom.board import Board
from cannery.workshop.classroom.calls import CallRequest, Calls
from cannery.workshop.classroom.desk import Desk, Draft, Submission
from cannery.workshop.classroom.gate import REFUSAL_SECONDS, STUDENTS, Buckets, Gate
from cannery.workshop.classroom.records import Student
from cannery.workshop.classroom.room import Conflict, Room
from cannery.workshop.lesson import Language
from cannery_emulator import orders
from cannery_emulator.dashboard import page
from cannery_emulator.dashboard.tickets import Tickets
from cannery_emulator.dashboard.views import Missing

_STATIC = Path(__file__).with_name("static")
_STATUSES = (UsageError, 400), (Missing, 404), (Conflict, 409), (Halted, 409), (CanneryError, 503)
_WRONG_CODES_AT_ONCE, _WRONG_CODES_A_SECOND = 10, 0.2

_Short = Annotated[str, Field(max_length=200)]


class _Joining(BaseModel):
    code: _Short
    name: _Short


class _Answer(JSONResponse):
    def __init__(self, content: Any, status_code: int = 200, **options: Any) -> None:
        super().__init__(content, status_code, page.HEADERS, **options)


def create_app(room: Room) -> ASGIApp:
    app = FastAPI(openapi_url=None, default_response_class=_Answer)
    page.add_files(app)
    page.add_files(app, "/static", _STATIC)
    page.add_page(app, "/", _STATIC / "student.html")
    page.add_page(app, "/board", _STATIC / "board.html")
    _add_doors(app, room)
    app.include_router(_students_routes(room), prefix=STUDENTS)

    @app.exception_handler(CanneryError)
    async def refuse(_: Request, error: CanneryError) -> Response:
        status = next(status for kind, status in _STATUSES if isinstance(error, kind))
        return PlainTextResponse(str(error), status, page.HEADERS)

    @app.exception_handler(RequestValidationError)
    async def refuse_malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return PlainTextResponse(f"{first['loc'][-1]}: {first['msg']}.", 400, page.HEADERS)

    return Gate(app, room)


def _add_doors(app: FastAPI, room: Room) -> None:
    guesses = Buckets(_WRONG_CODES_A_SECOND, _WRONG_CODES_AT_ONCE)
    tickets = Tickets(room.settings.token)
    orders.add_routes(app, room.settings.token, Board(room).orders() | {"invite": tickets.issue})

    @app.post("/api/v1/join")
    async def join(joining: _Joining, request: Request) -> Response:
        address = request.client.host if request.client else ""
        # The right code is refused too, or guessing could go on.
        if not guesses.has_room(address):
            await asyncio.sleep(REFUSAL_SECONDS)
            return PlainTextResponse("Too many wrong codes. Wait a little, and try again.", 429)
        if not room.is_code(joining.code):
            guesses.take(address)
            return PlainTextResponse("That is not this class's code.", 403)
        return _Answer({"token": room.join(joining.name).token})

    @app.post("/board/enter")
    async def enter(request: Request) -> Response:
        if token := tickets.redeem(await request.body()):
            return _Answer(token)
        problem = "That link has been used. `cannery workshop board` makes a new one."
        return PlainTextResponse(problem, 403)


def _students_routes(room: Room) -> APIRouter:
    router = APIRouter()

    async def sender(request: Request) -> Student:
        student: Student = request.scope["student"]
        return student

    async def at_desk(request: Request, lesson: str) -> Desk:
        return Desk(room, await sender(request), room.lesson(lesson))

    async def calling(request: Request) -> Calls:
        return Calls(room, await sender(request))

    @router.get("")
    async def overview(student: Annotated[Student, Depends(sender)]) -> Any:
        return await room.overview(student)

    @router.get("/handout")
    async def handout(student: Annotated[Student, Depends(sender)], language: Language) -> Any:
        lessons = [Desk(room, student, it).handout(language) for it in room.course.lessons]
        return {"name": student.name, "cargo": room.course._cargo_files, "lessons": lessons}

    @router.get("/lessons/{lesson}")
    async def open_lesson(desk: Annotated[Desk, Depends(at_desk)]) -> Any:
        return desk.open()

    @router.post("/lessons/{lesson}/draft")
    async def keep(desk: Annotated[Desk, Depends(at_desk)], draft: Draft) -> Any:
        return desk.keep(draft)

    @router.post("/lessons/{lesson}/hint")
    async def hint(desk: Annotated[Desk, Depends(at_desk)], language: Language) -> Any:
        return desk.take_hint(language)

    @router.post("/lessons/{lesson}/deploy")
    async def deploy(desk: Annotated[Desk, Depends(at_desk)], submission: Submission) -> Any:
        return await desk.deploy(submission)

    @router.post("/lessons/{lesson}/check")
    async def check(desk: Annotated[Desk, Depends(at_desk)], submission: Submission) -> Any:
        return await desk.check(submission)

    @router.get("/canisters")
    async def directory(calls: Annotated[Calls, Depends(calling)]) -> Any:
        return calls.directory()

    @router.get("/canisters/{canister}")
    async def describe(calls: Annotated[Calls, Depends(calling)], canister: str) -> Any:
        return await calls.canister(canister)

    @router.get("/canisters/{canister}/method")
    async def method(calls: Annotated[Calls, Depends(calling)], canister: str, name: str) -> Any:
        return await calls.method(canister, name)

    @router.post("/calls")
    async def call(calls: Annotated[Calls, Depends(calling)], request: CallRequest) -> Any:
        return await calls.call(request)

    @router.get("/calls/{request_id}")
    async def diagram(calls: Annotated[Calls, Depends(calling)], request_id: str) -> Any:
        return await calls.diagram(request_id)

    @router.get("/calls/{request_id}/trace")
    async def trace(calls: Annotated[Calls, Depends(calling)], request_id: str) -> Any:
        return await calls.trace(request_id)

    return router
