"""What combandit is measured against: a stock FastAPI endpoint, and MABWiser behind the same one."""

import heapq
import sys
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from combandit.service.api.server import HTTP_OPTIONS, tune_interpreter
from tests.support.server import Server

ITEMS = [f"i{number}" for number in range(100)]


class Select(BaseModel):
    session: str


class Selection(BaseModel):
    decision: str
    items: list[str]


class Observe(BaseModel):
    decision: str
    rewards: dict[str, float]


class Receipt(BaseModel):
    status: str


def app_for(choose, learn):
    app = FastAPI(openapi_url=None)

    @app.post("/select")
    async def select(body: Select) -> Selection:
        return Selection(decision=body.session, items=choose())

    @app.post("/observe")
    async def observe(body: Observe) -> Receipt:
        learn(body.rewards)
        return Receipt(status="accepted")

    app.get("/healthz")(lambda: "ok")
    return app


def stock():
    return app_for(lambda: ITEMS[:10], lambda rewards: None)


def mabwiser():
    from mabwiser.mab import MAB, LearningPolicy

    bandit = MAB(ITEMS, LearningPolicy.ThompsonSampling())
    bandit.fit(ITEMS, [0] * len(ITEMS))

    def choose():
        draws = bandit.predict_expectations()
        return heapq.nlargest(10, draws, key=draws.get)

    return app_for(choose, lambda rewards: bandit.partial_fit(list(rewards), list(rewards.values())))


def peer(folder, name):
    server = Server(folder)
    server.command = [sys.executable, __file__, name, str(server.port)]
    server.environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    return server


if __name__ == "__main__":
    app = {"stock": stock, "mabwiser": mabwiser}[sys.argv[1]]()
    tune_interpreter()  # Or collections of the libraries' objects would set the peers' p99.
    uvicorn.run(app, port=int(sys.argv[2]), **HTTP_OPTIONS | {"http": "httptools"})
