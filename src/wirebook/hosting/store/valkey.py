"""The networked store: Valkey or Redis, for replicas that share no disk."""

import math
from typing import Any
from urllib.parse import quote, urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from wirebook.errors import WirebookError
from wirebook.hosting.store.interface import StoreUnavailable, decode, encode

PREFIX = "wirebook:1"  # the 1 is the version of the stored format
ANSWER_WAIT = 2.0  # seconds. A call that depends on a dead store should be refused, not left hanging
MAX_CONNECTIONS = 64  # further operations queue for one
SCAN_BATCH = 1000

# The server runs a script with nothing in between its steps.
SWAP = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], unpack(ARGV, 2))
return 1
"""
COUNT = """
redis.call('SET', KEYS[1], 0, 'NX', unpack(ARGV, 2))
return redis.call('INCRBY', KEYS[1], ARGV[1])
"""


class ValkeyStore:
    def __init__(self, url: str) -> None:
        try:
            self.place = urlsplit(url).netloc.rpartition("@")[2]  # for messages: no password
            pool = BlockingConnectionPool.from_url(
                url.replace("valkey", "redis", 1) if url.startswith("valkey") else url,
                decode_responses=True,
                max_connections=MAX_CONNECTIONS,
                timeout=ANSWER_WAIT,
                socket_timeout=ANSWER_WAIT,
                socket_connect_timeout=ANSWER_WAIT,
                retry=Retry(NoBackoff(), 0),  # an `add` whose answer was lost must not be sent twice
            )
        except ValueError:
            raise WirebookError("WIREBOOK_STORE should look like valkey://HOST:6379/0") from None
        self._client = Redis.from_pool(pool)

    async def get(self, space: str, key: str) -> Any:
        return decode(await self._send("GET", _name(space, key)))

    async def put(self, space: str, key: str, value: Any, ttl: float | None = None) -> None:
        await self._send("SET", _name(space, key), encode(value), *_expiry(ttl))

    async def add(self, space: str, key: str, value: Any, ttl: float | None = None) -> bool:
        return bool(await self._send("SET", _name(space, key), encode(value), "NX", *_expiry(ttl)))

    async def take(self, space: str, key: str) -> Any:
        return decode(await self._send("GETDEL", _name(space, key)))

    async def swap(self, space: str, key: str, expected: Any, value: Any, ttl: float | None = None) -> bool:
        if expected is None:
            return await self.add(space, key, value, ttl)
        arguments = [encode(expected), encode(value), *_expiry(ttl)]
        return bool(await self._send("EVAL", SWAP, 1, _name(space, key), *arguments))

    async def delete(self, space: str, key: str) -> None:
        await self._send("DEL", _name(space, key))

    async def items(self, space: str) -> dict[str, Any]:
        prefix = _name(space, "")
        found = {}
        cursor = 0
        while True:
            cursor, names = await self._send("SCAN", cursor, "MATCH", prefix + "*", "COUNT", SCAN_BATCH)
            values = await self._send("MGET", *names) if names else []
            for name, value in zip(names, values, strict=True):
                if value is not None:  # it may have expired since the scan
                    found[name.removeprefix(prefix)] = decode(value)
            if cursor == 0:
                return dict(sorted(found.items()))

    async def count(self, space: str, key: str, by: int = 1, ttl: float | None = None) -> int:
        return int(await self._send("EVAL", COUNT, 1, _name(space, key), by, *_expiry(ttl)))

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _send(self, *command: str | int) -> Any:
        try:
            return await self._client.execute_command(*command)  # type: ignore[no-untyped-call]
        except (RedisError, OSError) as error:
            raise StoreUnavailable(
                f"The store at {self.place} is unavailable ({error}). Start it, or change WIREBOOK_STORE."
            ) from error


def _name(space: str, key: str) -> str:
    # Quoting keeps a colon or a star in a space's name from reaching into another space.
    return f"{PREFIX}:{quote(space, safe='')}:{key}"


def _expiry(ttl: float | None) -> list[str | int]:
    return [] if ttl is None else ["PX", max(1, math.ceil(ttl * 1000))]
