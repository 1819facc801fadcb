"""Every service of a social network's compose-post request. A canister plays one of them."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Protocol

from cannery.cdk import (
    Principal,
    Service,
    StableDict,
    caller,
    canister,
    gather,
    is_controller,
    nat,
    query,
    reject,
    update,
)

MAX_POST_LENGTH = 280
MENTION = re.compile(r"@(\w+)")
URL = re.compile(r"https?://\S+")


@dataclass(frozen=True)
class Text:
    text: str
    mentions: list[str]


@dataclass(frozen=True)
class Post:
    id: nat
    author: str
    content: Text
    media: list[str]


class Peer(Service, Protocol):
    """Any of the other services."""

    async def process_text(self, text: str) -> Text: ...
    async def find_mentions(self, names: list[str]) -> list[str]: ...
    async def shorten(self, urls: list[str]) -> list[str]: ...
    async def name_of(self, user: Principal) -> str | None: ...
    async def next_id(self) -> nat: ...
    async def process_media(self, media: list[str]) -> list[str]: ...
    async def assemble(self, post: Post) -> None: ...
    async def store(self, post: Post) -> None: ...
    async def add_to_timeline(self, name: str, post: nat) -> None: ...
    async def fan_out(self, post: Post) -> None: ...
    async def followers_of(self, name: str) -> list[str]: ...


@canister
class Role:
    peers: StableDict[str, Principal]
    names: StableDict[Principal, str]
    users: StableDict[str, Principal]
    urls: StableDict[str, str]
    last_id: nat = 0
    posts: StableDict[nat, Post]
    timelines: StableDict[str, list[nat]]
    followers: StableDict[str, list[str]]

    def peer(self, role: str) -> Peer:
        return Peer.at(self.peers[role])

    def is_peer(self) -> bool:
        return caller() in self.peers.values()

    @update(guard=is_controller)
    def connect(self, peers: dict[str, Principal]) -> None:
        self.peers.update(peers)

    @update(guard=is_controller)
    def register(self, name: str, user: Principal) -> None:
        """For `user` and `user_mention`, which each keep their own copy."""
        self.names[user], self.users[name] = name, user

    @update(guard=is_controller)
    def follow(self, follower: str, name: str) -> None:
        """For `social_graph`."""
        self.followers[name] = sorted({*self.followers.get(name, []), follower})

    @update
    async def compose(self, text: str, media: list[str]) -> nat:
        """The front end. It returns the post's id once the post is on every timeline."""
        if len(text) > MAX_POST_LENGTH:
            reject(f"A post has at most {MAX_POST_LENGTH} characters.")
        content, author, number, media = await gather(
            self.peer("text").process_text(text),
            self.peer("user").name_of(caller()),
            self.peer("unique_id").next_id(),
            self.peer("media").process_media(media),
        )
        if author is None:
            reject("Only a registered user can post.")
        await self.peer("compose_post").assemble(Post(number, author, content, media))
        return number

    @update(guard=is_peer)
    async def process_text(self, text: str) -> Text:
        mentions, short = await gather(
            self.peer("user_mention").find_mentions(MENTION.findall(text)),
            self.peer("url_shorten").shorten(URL.findall(text)),
        )
        links = iter(short)
        return Text(URL.sub(lambda _: next(links), text), mentions)

    @update(guard=is_peer)
    def find_mentions(self, names: list[str]) -> list[str]:
        return [name for name in names if name in self.users]

    @update(guard=is_peer)
    def shorten(self, urls: list[str]) -> list[str]:
        short = [f"short/{sha256(url.encode()).hexdigest()[:8]}" for url in urls]
        self.urls.update(zip(short, urls, strict=True))
        return short

    @update(guard=is_peer)
    def name_of(self, user: Principal) -> str | None:
        return self.names.get(user)

    @update(guard=is_peer)
    def next_id(self) -> nat:
        self.last_id += 1
        return self.last_id

    @update(guard=is_peer)
    def process_media(self, media: list[str]) -> list[str]:
        return [f"media/{name}" for name in media]

    @update(guard=is_peer)
    async def assemble(self, post: Post) -> None:
        await gather(
            self.peer("post_storage").store(post),
            self.peer("user_timeline").add_to_timeline(post.author, post.id),
            self.peer("home_timeline").fan_out(post),
        )

    @update(guard=is_peer)
    def store(self, post: Post) -> None:
        self.posts[post.id] = post

    @update(guard=is_peer)
    def add_to_timeline(self, name: str, post: nat) -> None:
        self.timelines[name] = [*self.timelines.get(name, []), post]

    @update(guard=is_peer)
    async def fan_out(self, post: Post) -> None:
        followers = await self.peer("social_graph").followers_of(post.author)
        for name in sorted({*followers, *post.content.mentions}):
            self.add_to_timeline(name, post.id)

    @query
    def followers_of(self, name: str) -> list[str]:
        return self.followers.get(name, [])

    @query
    def timeline(self, name: str) -> list[nat]:
        return self.timelines.get(name, [])

    @query
    def post(self, number: nat) -> Post | None:
        return self.posts.get(number)
