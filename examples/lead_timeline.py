"""Publishes a lead's timeline under the `safemarketing` contract, with the Python client."""

import argparse
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from arauto.client import Client


@dataclass
class Lead:
    """Its fields are named and ordered as on the wire. One with no value goes as null."""

    id: str
    contactName: str | None = None
    email: str | None = None
    contactPhone: str | None = None
    source: str | None = None
    pipelineId: str | None = None
    stageId: str | None = None
    score: int = 0
    scoreBand: str = "cold"


@dataclass(frozen=True)
class Stage:
    id: str
    name: str
    pipeline_id: str
    kind: str = "open"


class Timeline:
    def __init__(self, client: Client, tenant: str) -> None:
        self._client = client
        self._tenant = tenant

    def add(
        self, lead: Lead, type: str, actor: str, details: dict[str, Any], actor_id: str | None = None
    ) -> None:
        """Sends the entry with the lead as it is now. `actor` is system, user, agent, form or integration."""
        id, now = str(uuid4()), datetime.now(UTC)
        entry = {
            "id": id,
            "type": type,
            "occurredAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "actorType": actor,
            "actorId": actor_id,
            "data": details,
        }
        self._client.publish(
            self._tenant, type, {"event": entry, "lead": lead}, occurred_at=now, idempotency_key=id
        )

    def move(self, lead: Lead, old: Stage, new: Stage, actor: str) -> None:
        lead.pipelineId, lead.stageId = new.pipeline_id, new.id
        details = {
            "fromStageId": old.id,
            "fromStageName": old.name,
            "fromStageKind": old.kind,
            "toStageId": new.id,
            "toStageName": new.name,
            "toStageKind": new.kind,
            "fromPipelineId": old.pipeline_id,
            "toPipelineId": new.pipeline_id,
        }
        self.add(lead, "lead.stage_changed", actor, details)

    def finish_campaign(self, id: str, results: list[dict[str, Any]]) -> None:
        """The one event that is not about a lead."""
        sent = sum(result["status"] == "sent" for result in results)
        counts = {"total": len(results), "sent": sent, "failed": len(results) - sent}
        campaign = {"campaignId": id, **counts, "results": results}
        self._client.publish(
            self._tenant, "campaign.finished", {"campaign": campaign}, idempotency_key=f"campaign:{id}"
        )


def follow_a_lead(timeline: Timeline) -> None:
    pipeline = str(uuid4())
    new, booked = (Stage(str(uuid4()), name, pipeline) for name in ("Novo", "Reunião agendada"))
    lead = Lead(str(uuid4()), "Lead de exemplo", "lead@example.com", None, "form", pipeline, new.id)
    timeline.add(lead, "lead.created", "form", {})
    timeline.add(lead, "form.submitted", "form", {"formId": str(uuid4()), "formName": "Orçamento"})
    lead.score, lead.scoreBand = 7, "warm"
    timeline.add(lead, "meeting.scheduled", "agent", {})
    timeline.move(lead, new, booked, "system")
    timeline.add(lead, "lead.converted", "user", {}, actor_id=str(uuid4()))
    result = {"customerFullName": lead.contactName, "phoneNumber": None, "externalCustomerId": None}
    timeline.finish_campaign(str(uuid4()), [result | {"status": "error", "errorMessage": "Sem telefone"}])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenant")
    tenant = parser.parse_args().tenant
    with Client() as client:
        follow_a_lead(Timeline(client, tenant))
    print("Published a lead's timeline and a campaign's result.")
