"""Mainnet's price list, written out again from its published figures."""

from dataclasses import dataclass

from support.shorthand import DAY, GIB, MIB, B

# What a call in process pays for besides its method's name and its argument.
ENVELOPE_BYTES = 300


@dataclass(frozen=True)
class Prices:
    nodes: int = 13
    profile: str = "2026-08"

    def scale(self, price):
        return price * self.nodes // 13

    def creation(self):
        return self.scale(500 * B)

    def ingress(self, size):
        return self.scale(1_200_000) + self.scale(2_000) * size

    def envelope(self, trace):
        return self.ingress(ENVELOPE_BYTES + len(trace.method) + len(trace.arg))

    def prepayment(self, limit=40 * B, rate=1):
        return self.scale(5_000_000 + rate * limit)

    def execution(self, used, limit=40 * B, rate=1):
        return self.prepayment(limit, rate) - self.scale(rate * (limit - used))

    def transmission(self, request_bytes, response_bytes=2 * MIB):
        return sum(map(self.scale, (260_000, 1_000 * request_bytes, 1_000 * response_bytes)))

    def storage(self, size, seconds):
        gib_second = 317_500 if self.profile == "2026-08" else 127_000
        return self.scale(gib_second * size * seconds // GIB)

    def daily_rent(self, size, percent=0, message_bytes=0):
        base = 10_000 if self.profile == "2026-08" else 0
        memory = self.storage(size, DAY) + self.storage(message_bytes, DAY)
        return memory + self.scale(base * DAY) + self.scale(10_000_000 * percent * DAY)

    def reserve(self, subnet_bytes):
        """What all the growth up to this much subnet memory sets aside."""
        excess = max(subnet_bytes - 750 * GIB, 0)
        return self.storage(excess, 300_000_000 * excess // ((2_048 - 750) * GIB) // 2)
