"""Where the keys for a store come from, when no option gives them."""

import http.server
import os
import threading

import pytest

import rowsmith
from rowsmith.errors import InvalidInputError, PermissionDeniedError, UnsupportedError

CONFIG = """
[default]
region = eu-north-1
[profile work]
region = ap-south-1
s3 =
  region = nested
[profile sso]
sso_session = company
"""
CREDENTIALS = """
[default]
aws_access_key_id = default-id
aws_secret_access_key = default-secret
; a comment
[work]
aws_access_key_id = work-id
aws_secret_access_key = work-secret
aws_session_token = work-token
"""


@pytest.fixture
def seen(monkeypatch, tmp_path):
    """The requests to a store on loopback that refuses all. It is the metadata service too."""
    requests = []

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self)
            self.send_error(403)

        do_PUT = do_GET

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Refusing)
    threading.Thread(target=server.serve_forever).start()
    for name in [name for name in os.environ if name.startswith(("AWS_", "OSS_", "ALIBABA_"))]:
        monkeypatch.delenv(name)
    for name in ("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(CONFIG)
    (tmp_path / ".aws/credentials").write_text(CREDENTIALS)
    yield requests
    server.shutdown()
    server.server_close()


def signed(seen, table="s3://lake/t", options=None):
    """The access key, region and session token of a request for `table`."""
    with pytest.raises(PermissionDeniedError, match="403"):
        rowsmith.open(table, options=options)
    headers = seen.pop().headers
    key, _, region = headers["Authorization"].split("Credential=")[1].split("/")[:3]
    return key, region, headers["x-amz-security-token"]


def test_options_come_before_variables_and_those_before_profiles(seen, monkeypatch):
    assert signed(seen) == ("default-id", "eu-north-1", None)
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert signed(seen) == ("work-id", "ap-south-1", "work-token")
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "REGION"):
        monkeypatch.setenv(f"AWS_{name}", f"env-{name[0]}")
    assert signed(seen) == ("env-A", "env-R", "env-S")
    own = {"s3.access-key": "own-id", "s3.secret-key": "own-secret"}
    assert signed(seen, options=own) == ("own-id", "env-R", None)


def test_nothing_is_asked_where_there_are_no_keys_that_we_can_use(seen, monkeypatch, tmp_path):
    (tmp_path / ".aws/credentials").unlink()
    with pytest.raises(PermissionDeniedError, match="no credentials"):
        rowsmith.open("s3://lake/t")
    monkeypatch.setenv("AWS_PROFILE", "sso")
    with pytest.raises(UnsupportedError, match="sso_session"):
        rowsmith.open("s3://lake/t")
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(InvalidInputError, match="no AWS profile `absent`"):
        rowsmith.open("s3://lake/t")
    assert seen == []


def test_oss_takes_its_own_variables_and_none_of_amazons(seen, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "amazon-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "amazon-secret")
    endpoint = {"fs.oss.endpoint": os.environ["AWS_ENDPOINT_URL"]}
    with pytest.raises(InvalidInputError, match=r"fs\.oss\.endpoint"):
        rowsmith.open("oss://lake/t")
    with pytest.raises(PermissionDeniedError, match="no credentials"):
        rowsmith.open("oss://lake/t", options=endpoint)
    assert seen == []
    monkeypatch.setenv("OSS_ACCESS_KEY_ID", "oss-id")
    monkeypatch.setenv("OSS_ACCESS_KEY_SECRET", "oss-secret")
    assert signed(seen, "oss://lake/t", endpoint)[0] == "oss-id"
