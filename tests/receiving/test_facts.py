"""What each of the three services tells its receivers about the wire must be in its guide."""

from typing import get_args, get_type_hints

import pytest

from arauto import guide
from arauto.contracts import load_contracts
from arauto.contracts.spec import Note
from tests.receiving.signing import BUILT_IN, CONTRACTS

# A fact is text that both languages have, or a pair: English, then Portuguese.
SHARED = [
    "`https://`",
    "`application/json`",
    ("`2xx` within 10 s", "`2xx` em até 10 s"),
    ("UTF-8 on one line", "UTF-8, em uma única linha"),
    ("constant time", "tempo constante"),
    ("A redirect is a failure", "redirecionamento é falha"),
    ("Deduplicate on the body's `id`", "deduplicar, use o campo `id` do corpo"),
    ("Order is not guaranteed", "Não há garantia de ordem"),
    ("kept for 30 days", "guardadas por 30 dias"),
    ("first 500 characters", "primeiros 500 caracteres"),
]
TIMED = [
    "{sent_at.unix}.{body}",
    ("including the prefix `whsec_`", "com o prefixo `whsec_`"),
    ("more than 5 min from your clock", "mais de 5 min do seu relógio"),
    ("`Retry-After` is ignored", "`Retry-After` é ignorado"),
]
FACTS = {
    "codewo": [
        *TIMED,
        *("Codewo-Webhooks/1.0", "X-Codewo-Event", "X-Codewo-Delivery", "America/Sao_Paulo"),
        *("| 2 | 30 s ", "| 3 | 5 min ", "| 4 | 30 min ", "| 5 | 2 h "),
        *(
            '"_test": true',
            "portfolio_owner",
            "attribution",
            "GET /v1/orders/{id}",
            "`avatar_url`",
            "`in_transit`",
        ),
        ("v1=<new>,v1=<old>", "v1=<novo>,v1=<antigo>"),
        ("For 24 h after a rotation", "Por 24 h após uma rotação"),
        ("followed by 48 characters", "seguido de 48 caracteres"),
        ("shown only once", "mostrado uma única vez"),
        ("up to 5 attempts", "até 5 tentativas"),
        ("5 failed attempts in a row", "5 tentativas seguidas"),
        ("resuming sends nothing old", "não envia nada antigo"),
        ("one event that keeps failing", "um evento que falhe sempre"),
        ("cancelled or skipped", "entrega cancelada ou ignorada"),
        ("by hand gets a new id", "ganha um id novo"),
        ("Never order by `created_at`", "Nunca ordene por `created_at`"),
        "| `contact.*` | `data.contact.id` | `data.contact.updated_at` |",
        ("These make no event", "Estes fatos não geram evento"),
    ],
    "safemarketing": [
        *TIMED,
        *("SafeMarketing-Webhooks/1.0", "`X-SafeMarketing-*`", "`storeCode`", "`createdAt`", "8 MiB"),
        *("| 2 | 1 min ", "| 3 | 5 min ", "| 4 | 30 min ", "| 5 | 2 h ", "| 6 | 6 h "),
        *("`webhook.test`", '"webhookName"', "`data.campaign.results[].errorMessage`"),
        "| `data.lead.id` | `data.event.occurredAt` |",
        ("A new UUID on each attempt", "UUID novo a cada tentativa"),
        ("one header of its own", "um cabeçalho próprio"),
        ("read it again", "consultá-lo de novo"),
        ("stops the old secret at once", "invalida o segredo antigo na hora"),
        ("Failures never pause", "Falhas nunca pausam"),
        ("are held", "ficam retidas"),
        ("when it is resumed", "quando ele é retomado"),
    ],
    "cortecloud": [
        "POST\n/webhooks/cortecloud\n\nhost:erp.example.com\n\nhost\n"
        "56cb1342b58572a917c94c09174ccbc794300b7fc3bd26c78b8950ce39b5631a",
        "b184a379ea64a2af1210c4dd04e703b16f44e5227bc6c51f01b452f0c98020c6",
        "sha256=9608c5ca6278ceba4f977d55908b150b3d940e2cb6beb9945b41d00f3de4c962",
        *(
            "X-Webhook-Event",
            "X-Webhook-Id",
            "X-Webhook-Delivery",
            "x-company-internal-code",
            "`query_order`",
        ),
        *("| 2 | 15 s ", "| 6 | 4 min ", "`activate_at`", "`date_start`"),
        "| `data.service_id` | `occurred_at` |",
        (
            "not cover `X-Webhook-Event`, `X-Webhook-Id` and `X-Webhook-Delivery`",
            "não cobre `X-Webhook-Event`, `X-Webhook-Id` e `X-Webhook-Delivery`",
        ),
        ("Register `codepoint`", "Cadastre `codepoint`"),
        ("No sooner than 30 s", "No mínimo 30 s"),
        ("8 min to 16 min", "8 min a 16 min"),
        ("at most 1 h", "no máximo 1 h"),
        ("up to 5 in flight", "até 5 em andamento"),
        ("still go to the old URL", "ainda vão para a URL antiga"),
        ("exactly one event type", "exatamente um tipo de evento"),
        ("no time of its own", "não tem horário próprio"),
        ("only the first arrives", "só a primeira chega"),
        ("the fraction is always zero", "a fração é sempre zero"),
        ("source IP", "IP de origem"),
        ("is what stops a replay", "O que barra a repetição"),
    ],
}


@pytest.mark.parametrize(("column", "locale"), [(0, "en"), (1, "pt-BR")])
@pytest.mark.parametrize("name", FACTS)
def test_the_guide_gives_each_fact(name, column, locale):
    page = guide.render(CONTRACTS[name], locale=locale)
    facts = [fact if isinstance(fact, str) else fact[column] for fact in SHARED + FACTS[name]]
    assert [fact for fact in facts if fact not in page] == []


def test_the_guide_claims_no_more_than_is_sent_and_signed():
    pages = {name: guide.render(CONTRACTS[name], locale="en") for name in BUILT_IN}

    def saying(words):
        return {name for name, page in pages.items() if words in page}

    assert saying("is what stops a replay") == {"cortecloud"}
    assert saying("It does not cover the id either") == {"github", "shopify"}
    assert saying("`webhook-test: true`, which the signature does not cover") == {"standard", "svix"}
    assert saying("does not name the event's type") == {"svix"}


def test_the_guide_follows_the_file_and_has_a_place_for_every_note(tmp_path):
    sections = get_args(get_type_hints(Note)["section"])
    lines = [
        'extends = "codewo"',
        'delivery.waits = ["7s"]',
        "pause.after_failures = 9",
        "secret.readable = true",
        'endpoints.managed_by = "operator"',
        "guide.notes.no_event = false",
    ]
    lines += [
        f'guide.notes.on_{name} = {{ section = "{name}", en = "Note on {name}." }}' for name in sections
    ]
    (tmp_path / "own.toml").write_text("\n".join(lines))
    page = guide.render(load_contracts(tmp_path)["own"], locale="en")
    assert all(fact in page for fact in ("up to 2 attempts", "| 2 | 7 s ", "9 failed attempts"))
    for untrue in ("These make no event", "one event that keeps failing", "read it again in the portal"):
        assert untrue not in page
    assert all(
        f"Note on {name}." in text for name, text in zip(sections, page.split("\n## ")[1:], strict=True)
    )
