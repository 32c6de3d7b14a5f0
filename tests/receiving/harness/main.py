import base64
import importlib
import json
import sys

results = []
for case in json.load(sys.stdin):
    verify = importlib.import_module(f"snippet_{case['contract']}").verify_webhook
    try:
        results.append(verify(case["headers"], base64.b64decode(case["body"]), *case["arguments"]))
    except ValueError:
        results.append(None)
json.dump(results, sys.stdout)
