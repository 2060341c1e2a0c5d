"""The servers on loopback that `cargo xtask test` provides."""

import contextlib
import dataclasses
import json
import os
import subprocess
import urllib.request
import uuid


def _field(name, of):
    return {"index": 0, "name": name, "type": of}


_ID = {"name": "FIELD_REF", "fieldRef": _field("id", "BIGINT")}
_ABOVE_0 = {"kind": "LEAF", "transform": _ID, "function": "GREATER_THAN", "literals": [0]}
_UPPER = {"name": "UPPER", "inputs": [_field("label", "STRING")]}
HIDDEN_ROW = {"filter": [json.dumps(_ABOVE_0)]}
MASKED_LABEL = {"columnMasking": {"label": json.dumps(_UPPER)}}


class Minio:
    """With keys given, no client looks for any elsewhere."""

    def __init__(self):
        self.directory = f"s3://tests/{uuid.uuid4()}"
        self.options = {
            "s3.endpoint": os.environ["ROWSMITH_S3_ENDPOINT"],
            "s3.access-key": "rowsmith",
            "s3.secret-key": "rowsmith-secret",
        }


@dataclasses.dataclass
class Rest:
    options: dict

    def script(self, **script):
        self._call("/test/script", json.dumps(script).encode())

    def log(self):
        return self._call("/test/log", None)

    def _call(self, path, body):
        with urllib.request.urlopen(self.options["uri"] + path, body) as reply:
            return json.load(reply)


@contextlib.contextmanager
def serving(warehouse, storage_options=()):
    pairs = [f"{k}={v}" for k, v in {"warehouse": warehouse, **dict(storage_options)}.items()]
    command = [os.environ["ROWSMITH_REST_SERVER"], *pairs]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        uri = server.stdout.readline().decode().strip()
        token = {"token.provider": "bear", "token": "bearer-s3cr3t"}
        yield Rest({"metastore": "rest", "uri": uri, "warehouse": "house", **token})
