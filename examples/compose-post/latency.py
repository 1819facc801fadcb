"""Times a compose-post request under mainnet timing, on one subnet and spread over three."""

from pathlib import Path
from statistics import median, quantiles

from cannery import Canister, Network, Principal, Subnet

SERVICE = Path(__file__).with_name("service.py")
# The roles in each subnet, when they are spread: the front, the parts of a post, and its storage.
TIERS = (
    ("front", "compose_post"),
    ("text", "user_mention", "url_shorten", "user", "unique_id", "media"),
    ("post_storage", "user_timeline", "home_timeline", "social_graph"),
)
POST = "Hello @carol, see https://example.org/a/long/path", ["cat.png"]


def deploy(net: Network) -> dict[str, Canister]:
    """All roles on the first subnet, by name. Bob follows Alice."""
    roles = {role: net.deploy(SERVICE) for tier in TIERS for role in tier}
    for canister in roles.values():
        canister.connect(list(roles.items()))
    for name in ("alice", "bob", "carol"):
        for role in ("user", "user_mention"):
            roles[role].register(name, Principal.named(name))
    roles["social_graph"].follow("bob", "alice")
    return roles


def spread(net: Network, roles: dict[str, Canister]) -> None:
    for subnet, tier in zip(net.subnets, TIERS, strict=True):
        for role in tier:
            net.migrate(roles[role], subnet)


def latencies(net: Network, roles: dict[str, Canister], posts: int) -> list[float]:
    """Alice posts, one at a time. Pauses of different lengths spread the posts over a round."""
    front, found = net.canister(roles["front"], caller=Principal.named("alice")), []
    for number in range(posts):
        net.advance(1 + number / posts)
        call = front.compose.call(*POST)
        call.result()
        assert call.latency is not None
        found.append(call.latency)
    return found


def main() -> None:
    net = Network([Subnet()] * 3, timing="mainnet", seed=7)
    roles = deploy(net)
    together = latencies(net, roles, 100)
    spread(net, roles)
    for layout, found in ("One subnet", together), ("Three subnets", latencies(net, roles, 100)):
        print(f"{layout}: median {median(found):.2f} s, p90 {quantiles(found, n=10)[-1]:.2f} s")


if __name__ == "__main__":
    main()
