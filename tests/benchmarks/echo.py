"""The bare echo: FastAPI and uvicorn send a POST's body back. Its argument is a socket."""

import socket
import sys

import uvicorn
from fastapi import FastAPI, Request, Response

app = FastAPI()


@app.post("/echo")
async def echo(request: Request):
    return Response(await request.body())


if __name__ == "__main__":
    server = uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning"))
    server.run([socket.socket(fileno=int(sys.argv[1]))])
