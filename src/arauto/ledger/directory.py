"""This process's copy of the tenants, their endpoints and the open catalogs."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import batched

from arauto.contracts import Contract, Validator
from arauto.errors import NotFound, Unavailable
from arauto.ledger.shared_reads import SharedReads
from arauto.store import event_types, tenants
from arauto.store.database import Database
from arauto.store.event_types import StoredType
from arauto.store.records import Tenant

_CACHED_TENANTS = 20_000
_TENANTS_PER_READ = 200


class Directory:
    def __init__(self, database: Database, contracts: Mapping[str, Contract]) -> None:
        self._database = database
        self.contracts = contracts
        self.by_id: dict[tuple[str, str], Tenant] = {}
        self.by_pk: OrderedDict[int, Tenant] = OrderedDict()
        # Only a guess at the tenant's id, since another node may just have moved the alias.
        self.by_alias: dict[tuple[str, str | None], str] = {}
        self.event_types: dict[str, dict[str, StoredType]] = {}
        self.validators: dict[tuple[str, str], Validator] = {}
        self.listeners: list[Callable[[Tenant], None]] = []
        self._reads = SharedReads(self._read_named)
        self._config: int | None = None
        self._catalog = 0

    def contract(self, name: str) -> Contract:
        if name not in self.contracts:
            raise Unavailable("This node has no file for the contract {name}.", name=name)
        return self.contracts[name]

    def put(self, tenant: Tenant) -> None:
        """Keep a tenant that was just read, unless a newer reading got here first."""
        known = self.by_pk.get(tenant.pk)
        if known and known.version >= tenant.version:
            return
        self.by_pk[tenant.pk] = tenant
        name = (tenant.environment, tenant.id)
        if self.by_id.get(name, tenant).pk <= tenant.pk:
            self.by_id[name] = tenant
        if known:
            self._forget_alias(known)
        if tenant.alias:
            self.by_alias[tenant.environment, tenant.alias] = tenant.id
        if len(self.by_pk) > _CACHED_TENANTS:
            _, oldest = self.by_pk.popitem(last=False)
            self.by_id.pop((oldest.environment, oldest.id), None)
            self._forget_alias(oldest)
        for listener in self.listeners:
            listener(tenant)

    def _forget_alias(self, tenant: Tenant) -> None:
        if self.by_alias.get(name := (tenant.environment, tenant.alias)) == tenant.id:
            del self.by_alias[name]

    async def find(self, environment: str, id: str) -> Tenant:
        """The tenant as the database has it now."""
        name = (environment, id)
        if (tenant := (await self._read_named([name])).get(name)) is None:
            raise no_tenant(id)
        return tenant

    async def find_many(self, environment: str, ids: Collection[str]) -> dict[str, Tenant]:
        """Those that exist, as `find` gives them. For publishers, who ask for many at once after a start."""
        names = [(environment, id) for id in ids]
        # A batch's thousand would hold up those who share its read.
        found = await (self._reads.get(names) if len(names) == 1 else self._read_named(names))
        return {name[1]: found[name] for name in names if name in found}

    async def _read_named(self, names: list[tuple[str, str]]) -> dict[tuple[str, str], Tenant]:
        found, possible = {}, [name for name in names if name[1].isprintable()]
        for some in batched(possible, _TENANTS_PER_READ, strict=False):
            for tenant in await self._database.read(partial(tenants.named, names=list(some))):
                self.put(tenant)
                found[tenant.environment, tenant.id] = tenant
        return found

    async def load(self, pks: list[int]) -> None:
        for some in batched(pks, _TENANTS_PER_READ, strict=False):
            read = partial(tenants.load, pks=list(some))
            for tenant in (await self._database.read(read, hot=True)).values():
                self.put(tenant)

    async def catch_up(self, counters: Mapping[str, int]) -> None:
        """Read again whatever any node has changed.

        Tenants that are not cached are read too: an older reading of one may be on its way to `put`.
        """
        seen = self._config
        if seen is not None and counters["config"] > seen:
            await self.load(await self._database.read(lambda tx: tenants.changed_since(tx, seen), hot=True))
        self._config = counters["config"]
        if counters["catalog"] > self._catalog:
            self._take_catalogs(await self._database.read(event_types.every, hot=True), counters["catalog"])

    def _take_catalogs(self, stored: list[StoredType], counter: int) -> None:
        if counter <= self._catalog:
            return
        types: dict[str, dict[str, StoredType]] = {}
        validators = {}
        for entry in stored:
            types.setdefault(entry.environment, {})[entry.name] = entry
            if (schema := entry.definition.schema) is not None:
                key = (entry.environment, entry.name)
                before = self.event_types.get(entry.environment, {}).get(entry.name)
                unchanged = before is not None and before.definition.schema == schema
                validators[key] = self.validators[key] if unchanged else Validator(schema)
        self.event_types, self.validators, self._catalog = types, validators, counter


def no_tenant(id: str) -> NotFound:
    return NotFound(
        "There is no tenant {id!r}. Create it first, with PUT /v1/tenants/{{tenant}}.",
        field="tenant",
        id=id[:256],
    )
