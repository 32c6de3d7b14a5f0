import json


def messages(*numbers, **fields):
    event = {"tenant": "acme", "type": "order.paid", **fields}
    return [json.dumps(event | {"data": {"n": n}}).encode() for n in numbers]
