"""Agents' definitions: the config's, which every allowed tenant sees, and each tenant's stored ones."""

import re

from sqlalchemy import ColumnElement, Connection, and_, bindparam, select, tuple_

from segue import pb
from segue.errors import (
    AgentNotFoundError,
    AlreadyExistsError,
    ConfigError,
    InvalidRequestError,
    PermissionDeniedError,
)
from segue_services.config import Config
from segue_services.config.agents import NAME
from segue_services.core.caller import current_caller
from segue_services.core.paging import cut_page, page_key, page_size
from segue_services.core.schemas.checker import Checker
from segue_services.runner.output import check_configured, check_supplied
from segue_services.store import Database
from segue_services.store.engines import upsert
from segue_services.store.scope import of_tenant
from segue_services.store.tables.agents import agents

GLOBAL = "global"

_IS_NAMED: ColumnElement[bool] = and_(
    of_tenant(agents), agents.c.scope == bindparam("in_scope"), agents.c.name == bindparam("named")
)
_GET = select(agents.c.definition).where(_IS_NAMED)


class Registry:
    def __init__(self, config: Config, db: Database, checker: Checker) -> None:
        self._db, self._nesting, self._checker = db, config.limits.nesting, checker
        self._configured: dict[tuple[str, str], tuple[pb.Agent, list[str] | None]] = {}
        for name, section in config.agents.items():
            agent = section.to_proto(name)
            agent.from_config = True
            try:
                check_configured(agent, self._nesting)
            except InvalidRequestError as error:
                raise ConfigError(f"agents.{name}: {error}") from error
            self._configured[agent.scope, name] = agent, section.tenants

    async def get(self, scope: str, name: str) -> pb.Agent:
        scope = _scope(scope)
        agent = self._from_config(scope, name)
        if agent is None and re.fullmatch(NAME, name):
            agent = await self._db.look_up(lambda connection: _stored(connection, scope, name))
        if agent is None or not _may_see(agent):
            raise _not_found(scope, name)
        return agent

    async def page(self, request: pb.ListAgentsRequest) -> pb.ListAgentsResponse:
        size, after = page_size(request.page_size), page_key(request.page_token, str, str) or ("", "")
        # Byte order, so that the database and Python agree on what follows a page.
        key = [
            column.collate("BINARY" if self._db.is_sqlite else "C")
            for column in (agents.c.scope, agents.c.name)
        ]
        query = select(agents.c.definition).where(of_tenant(agents), tuple_(*key) > after).order_by(*key)
        if request.scope:
            query = query.where(agents.c.scope == _scope(request.scope))

        def read(connection: Connection) -> dict[tuple[str, str], pb.Agent]:
            found = {}
            with connection.execute(query) as rows:
                for agent in filter(_may_see, map(pb.Agent.FromString, rows.scalars())):
                    found[agent.scope, agent.name] = agent
                    if len(found) > size:
                        break
            return found

        found = await self._db.read(read)
        for scope, name in self._configured:
            agent = self._from_config(scope, name)
            if agent and _may_see(agent) and request.scope in ("", scope) and (scope, name) > after:
                found[scope, name] = agent
        page, token = cut_page(sorted(found), size, lambda key: key)
        return pb.ListAgentsResponse(agents=[found[key] for key in page], next_page_token=token)

    async def create(self, agent: pb.Agent, on_clash: pb.ClashPolicy.ValueType) -> pb.Agent:
        agent.scope, agent.from_config = _scope(agent.scope), False
        _check_name("An agent's name", agent.name)
        await check_supplied(agent, self._nesting, self._checker)
        clash = AlreadyExistsError(
            f"The agent {agent.name!r} exists in scope {agent.scope!r}. Use the policy `replace` or `ignore`."
        )
        if configured := self._from_config(agent.scope, agent.name):
            if on_clash == pb.CLASH_POLICY_IGNORE:
                return configured
            raise _read_only(agent.name) if on_clash else clash
        row = {"scope": agent.scope, "name": agent.name, "definition": agent.SerializeToString()}

        def write(connection: Connection) -> pb.Agent | None:
            insert = upsert(connection.dialect, agents).values(tenant=current_caller().tenant, **row)
            if on_clash == pb.CLASH_POLICY_REPLACE:
                insert = insert.on_conflict_do_update(index_elements=agents.primary_key, set_=row)
            else:
                insert = insert.on_conflict_do_nothing()
            if connection.execute(insert.returning(agents.c.name)).first():
                return agent
            return _stored(connection, agent.scope, agent.name) if on_clash else None

        if stored := await self._db.write(write):
            return stored
        raise clash

    async def update_tools(self, request: pb.UpdateAgentToolsRequest) -> pb.Agent:
        named = await self._changeable(request.scope, request.name)

        def write(connection: Connection) -> pb.Agent:
            definition = connection.execute(_GET.with_for_update(), named).scalar()
            if definition is None:
                raise _not_found(*named.values())
            agent = pb.Agent.FromString(definition)
            agent.tools[:] = [
                t for t in dict.fromkeys([*agent.tools, *request.add]) if t not in request.remove
            ]
            connection.execute(
                agents.update().where(_IS_NAMED).values(definition=agent.SerializeToString()), named
            )
            return agent

        return await self._db.write(write)

    async def delete(self, scope: str, name: str) -> None:
        named = await self._changeable(scope, name)
        await self._db.write(
            lambda connection: connection.execute(agents.delete().where(_IS_NAMED), named).close()
        )

    async def _changeable(self, scope: str, name: str) -> dict[str, str]:
        agent = await self.get(scope, name)
        if agent.from_config:
            raise _read_only(name)
        return {"in_scope": agent.scope, "named": name}

    def _from_config(self, scope: str, name: str) -> pb.Agent | None:
        agent, tenants = self._configured.get((scope, name), (None, None))
        return agent if tenants is None or current_caller().tenant in tenants else None


def _stored(connection: Connection, scope: str, name: str) -> pb.Agent | None:
    definition = connection.execute(_GET, {"in_scope": scope, "named": name}).scalar()
    return None if definition is None else pb.Agent.FromString(definition)


def _may_see(agent: pb.Agent) -> bool:
    return agent.public or current_caller().role != "end_user"


def _scope(scope: str) -> str:
    return _check_name("A scope", scope or GLOBAL)


def _check_name(what: str, name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise InvalidRequestError(f"{what} has 1 to 64 letters, digits, `_` and `-`, unlike {name[:80]!r}.")
    return name


def _not_found(scope: str, name: str) -> AgentNotFoundError:
    return AgentNotFoundError(
        f"There is no agent {name[:80]!r} in scope {scope!r}. "
        "Define it under `agents` in the config, or with `segue agents apply FILE`."
    )


def _read_only(name: str) -> PermissionDeniedError:
    return PermissionDeniedError(f"The agent {name!r} is defined in the server's config. Change it there.")
