"""One user of a microblog. Each has a canister, which pushes their posts to their followers'."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

from cannery.cdk import (
    CallError,
    Principal,
    Service,
    StableDict,
    StableList,
    StableSet,
    caller,
    canister,
    canister_id,
    gather,
    nat,
    nat64,
    query,
    reject,
    time_ns,
    update,
)

MAX_POST_LENGTH = 280
MAX_PAGE = 100
# Anyone can follow, so no follower may hold a post up for long.
TIMEOUT_SECONDS = 30
CALLS_AT_ONCE = 50


@dataclass(frozen=True)
class Post:
    author: str
    time: nat64
    text: str


class Peer(Service, Protocol):
    """Another user's canister."""

    async def add_follower(self) -> str: ...
    async def remove_follower(self) -> None: ...
    async def store_post(self, time: nat64, text: str) -> None: ...


def peer(user: Principal) -> Peer:
    return Peer.at(user, timeout=TIMEOUT_SECONDS)


@canister
class User:
    name: str
    owner: Principal
    followers: StableSet[Principal]
    following: StableDict[Principal, str]
    timeline: StableList[Post]

    def __init__(self, name: str) -> None:
        self.name = name
        self.owner = caller()

    def is_owner(self) -> bool:
        return caller() == self.owner

    def is_followed(self) -> bool:
        return caller() in self.following

    @update(guard=is_owner)
    async def follow(self, user: Principal) -> None:
        if user == canister_id():
            reject("Your own posts are on your timeline already.")
        try:
            self.following[user] = await peer(user).add_follower()
        except CallError as error:
            reject(f"Cannot follow {user}. {error}")

    @update(guard=is_owner)
    async def unfollow(self, user: Principal) -> None:
        self.following.pop(user, None)
        with suppress(CallError):  # If they go on sending posts, those are refused.
            await peer(user).remove_follower()

    @update(guard=is_owner)
    async def create_post(self, text: str) -> nat:
        """Returns how many followers are known to have received it."""
        post = self.add_to_timeline(Post(self.name, time_ns(), text))
        followers, reached = iter(list(self.followers)), 0
        while batch := list(islice(followers, CALLS_AT_ONCE)):
            calls = (peer(follower).store_post(post.time, text) for follower in batch)
            reached += (await gather(*calls, return_exceptions=True)).count(None)
        return reached

    @query
    def get_timeline(self, limit: nat) -> list[Post]:
        """The latest to arrive come first."""
        return list(islice(reversed(self.timeline), min(limit, MAX_PAGE)))

    @update
    def add_follower(self) -> str:
        self.followers.add(caller())
        return self.name

    @update
    def remove_follower(self) -> None:
        self.followers.discard(caller())

    @update(guard=is_followed)
    def store_post(self, time: nat64, text: str) -> None:
        self.add_to_timeline(Post(self.following[caller()], time, text))

    def add_to_timeline(self, post: Post) -> Post:
        if len(post.text) > MAX_POST_LENGTH:
            reject(f"A post has at most {MAX_POST_LENGTH} characters.")
        self.timeline.append(post)
        return post
