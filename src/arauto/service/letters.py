"""The words of the e-mails. A subject has none of a tenant's text, and the body has it on one line."""

from datetime import datetime
from typing import Any

import msgspec

from arauto.clock import to_datetime
from arauto.store.mailings import Mailing

# A key that ends in "+" is for a count above one.
_WORDS = {
    "en": {
        "endpoint.paused": (
            "Your webhook endpoint was paused",
            "We paused your webhook endpoint because {reason}. Nothing is sent to it while it is paused.",
            "Fix the endpoint and resume it in your webhook settings. There you can also recover what it missed.",
        ),
        "delivery.exhausted": (
            "A webhook could not be delivered",
            "A delivery to your webhook endpoint failed its last attempt.",
            "Fix the endpoint, then resend the delivery in your webhook settings.",
        ),
        "delivery.exhausted+": (
            "{count} webhooks could not be delivered",
            "{count} deliveries to your webhook endpoint failed their last attempt. The latest is below.",
            "Fix the endpoint, then recover the deliveries in your webhook settings.",
        ),
        "deliveries.expiring": (
            "A held webhook is about to expire",
            "A delivery that is held for your paused webhook endpoint will be deleted after {expires_at}.",
            "To receive it, resume the endpoint in your webhook settings before then.",
        ),
        "deliveries.expiring+": (
            "{count} held webhooks are about to expire",
            "{count} deliveries that are held for your paused webhook endpoint will be deleted from {expires_at} on.",
            "To receive them, resume the endpoint in your webhook settings before then.",
        ),
    },
    "pt-BR": {
        "endpoint.paused": (
            "Seu endpoint de webhooks foi pausado",
            "Pausamos seu endpoint de webhooks porque {reason}. Nada é enviado a ele enquanto estiver pausado.",
            "Corrija o endpoint e retome-o nas configurações de webhooks. Lá você também recupera o que ele perdeu.",
        ),
        "delivery.exhausted": (
            "Um webhook não pôde ser entregue",
            "Uma entrega ao seu endpoint de webhooks falhou na última tentativa.",
            "Corrija o endpoint e reenvie a entrega nas configurações de webhooks.",
        ),
        "delivery.exhausted+": (
            "{count} webhooks não puderam ser entregues",
            "{count} entregas ao seu endpoint de webhooks falharam na última tentativa. Veja a mais recente abaixo.",
            "Corrija o endpoint e recupere as entregas nas configurações de webhooks.",
        ),
        "deliveries.expiring": (
            "Um webhook retido está prestes a expirar",
            "Uma entrega retida para o seu endpoint de webhooks pausado será apagada depois de {expires_at}.",
            "Para recebê-la, retome o endpoint nas configurações de webhooks antes disso.",
        ),
        "deliveries.expiring+": (
            "{count} webhooks retidos estão prestes a expirar",
            "{count} entregas retidas para o seu endpoint de webhooks pausado serão apagadas a partir de {expires_at}.",
            "Para recebê-las, retome o endpoint nas configurações de webhooks antes disso.",
        ),
    },
}
_TERMS = {
    "en": {
        "failures": "too many attempts in a row failed",
        "gone": "it answered 410 Gone",
        "failing": "it has been failing for too long",
        "time": "%Y-%m-%d %H:%M UTC",
        "account": "Account",
        "name": "Endpoint",
        "url": "URL",
        "at": "When",
        "type": "Event type",
        "event_id": "Event id",
        "result": "Last attempt",
        "no answer": "no answer",
        "why": "You get this message because you created this endpoint in {brand}.",
    },
    "pt-BR": {
        "failures": "muitas tentativas seguidas falharam",
        "gone": "ele respondeu 410 Gone",
        "failing": "ele está falhando há muito tempo",
        "time": "%d/%m/%Y %H:%M UTC",
        "account": "Conta",
        "name": "Endpoint",
        "url": "URL",
        "at": "Quando",
        "type": "Tipo do evento",
        "event_id": "Id do evento",
        "result": "Última tentativa",
        "no answer": "sem resposta",
        "why": "Você recebe esta mensagem porque criou este endpoint em {brand}.",
    },
}


def write(mailing: Mailing, locale: str, brand: str) -> tuple[str, str]:
    """The subject and the text."""
    words, terms, brand = _WORDS[locale], _TERMS[locale], _one_line(brand)
    details: dict[str, Any] = msgspec.json.decode(mailing.details)
    count, expires_at = details.get("count", mailing.waiting), details.get("expires_at")
    values = {
        "count": count,
        "reason": terms.get(details.get("reason", "")),
        "expires_at": expires_at and datetime.fromisoformat(expires_at).strftime(terms["time"]),
    }
    plural = words.get(f"{mailing.kind}+") if count > 1 else None
    subject, opening, advice = (text.format(**values) for text in plural or words[mailing.kind])
    status, error = details.get("status_code"), details.get("error")
    facts = {
        "account": mailing.tenant_name,
        "name": details["name"] or details["endpoint_id"],
        "url": details["url"],
        "at": to_datetime(mailing.noticed_at).strftime(terms["time"]),
        "type": details.get("type"),
        "event_id": details.get("event_id"),
        "result": f"HTTP {status}" if status else error and f"{terms['no answer']} ({error})",
    }
    table = "\n".join(f"{terms[name]}: {_one_line(value)}" for name, value in facts.items() if value)
    return f"[{brand}] {subject}", "\n\n".join([opening, table, advice, terms["why"].format(brand=brand)])


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
