"""Checks the server's messages against its own OpenRPC document, so that the two cannot drift."""

import functools
import json
import subprocess

from jsonschema import Draft7Validator

from .settings import FARSTACK, TIMEOUT


@functools.cache
def document():
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "rpc.discover"}).encode()
    server = subprocess.run([FARSTACK, "serve", "--stdio"], input=request, stdout=subprocess.PIPE,
                            timeout=TIMEOUT, check=True)
    return json.loads(server.stdout)["result"]


def closed(schema):
    """The document leaves room for later fields. Here, one that it does not name is a fault."""
    if not isinstance(schema, dict):
        return schema
    parts = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **parts} if "properties" in schema else parts


def params_schema(method):
    return {"properties": {param["name"]: param["schema"] for param in method["params"]},
            "required": [param["name"] for param in method["params"] if param["required"]]}


@functools.cache
def validator(part, name):
    if part == "error":
        return Draft7Validator(closed(document()["components"]["schemas"]["error"]))
    [method] = [method for method in document()["methods"] + document()["x-notifications"]
                if method["name"] == name]
    schema = params_schema(method) if part == "params" else method["result"]["schema"]
    return Draft7Validator(closed(schema))


def check_reply(method, reply):
    [part] = {"result", "error"} & set(reply)
    validator(part, method).validate(reply[part])


def check_notification(message):
    validator("params", message["method"]).validate(message["params"])
