"""Events as a shop would send them: text with accents, numbers and nulls, with no padding."""

from dataclasses import replace
from random import Random
from typing import Any

from bench.samples import Sample, encode, sample_for

KB = 1000
# Kilobytes of data: the usual event, ten times that, and a large one.
SIZES = (1, 10, 100)
_WORDS = ("café", "torrado", "moído", "pacote", "entrega", "expressa", "caixa", "presente", "azul", "grande")


def order(kilobytes: int, seed: int = 0) -> dict[str, Any]:
    random, lines, size = Random(seed), [], 0
    while size < kilobytes * KB - 100:
        line = {
            "sku": f"{random.getrandbits(48):012x}",
            "title": " ".join(random.choices(_WORDS, k=4)),
            "quantity": random.randint(1, 20),
            "price": round(random.uniform(1, 500), 2),
            "coupon": random.choice([None, f"C{random.getrandbits(20)}"]),
        }
        lines.append(line)
        size += len(encode(line)) + 1
    return {"id": random.getrandbits(40), "paid": True, "lines": lines}


def sample(kilobytes: int = 1) -> Sample:
    """In the standard contract, of a type that has no schema."""
    return replace(sample_for("standard"), type="order.paid", data=order(kilobytes))
