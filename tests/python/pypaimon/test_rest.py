"""Both packages against the test kit's REST catalog, and on MinIO."""

import multiprocessing
import pickle
import urllib.parse

import pyarrow as pa
import pytest
from either_package import contents, write
from pypaimon.api.auth.dlf_signer import DLFDefaultSigner
from pypaimon.api.token_loader import DLFToken
from pypaimon.api.typedef import RESTAuthParameter
from pypaimon.catalog import catalog_exception as theirs
from servers import HIDDEN_ROW, MASKED_LABEL

import pypaimon
import rowsmith
from rowsmith.catalog.catalog_exception import TableNoPermissionException
from rowsmith.write.table_delete import TableDeleteByRowId
from rowsmith.write.table_update_by_row_id import TableUpdateByRowId

ROWS = pa.table({"id": [0, 1], "label": ["cat", "dog"]})
GUARDED = {"query-auth.enabled": "true"}


def test_both_packages_share_tables_through_the_server(rest):
    catalogs = [package.CatalogFactory.create(rest.options) for package in (pypaimon, rowsmith)]
    for name in ["db", "a b", "c"]:
        catalogs[0].create_database(name, False)
    catalogs[0].create_table("db.t", pypaimon.Schema.from_pyarrow_schema(ROWS.schema), False)
    catalogs[1].create_table("db.u", rowsmith.Schema.from_pyarrow_schema(ROWS.schema), False)
    for name in ["db.t", "db.u"]:
        for catalog in catalogs:
            write(catalog.get_table(name).new_batch_write_builder(), ROWS)
        for catalog in catalogs:
            assert contents(catalog.get_table(name))["id"] == [0, 0, 1, 1]
            assert catalog.list_databases() == ["a b", "c", "db"]


@pytest.mark.parametrize("grant", [None, HIDDEN_ROW, MASKED_LABEL, False], ids=repr)
def test_a_grant_means_the_same_to_both_packages(rest, grant, executor):
    ours = rowsmith.CatalogFactory.create({**rest.options, "rowsmith.executor": executor})
    ours.create_database("db", False)
    rowsmith.write("db.t", ROWS, options=rest.options | GUARDED)
    rest.script(grant=grant)
    table = pickle.loads(pickle.dumps(ours.get_table("db.t")))
    peer = pypaimon.CatalogFactory.create(rest.options).get_table("db.t")
    if grant is False:
        with pytest.raises(theirs.TableNoPermissionException):
            contents(peer)
        with pytest.raises(TableNoPermissionException):
            contents(table)
    else:
        assert contents(table) == contents(peer)
    if grant is not None:
        with pytest.raises(TableNoPermissionException):
            TableUpdateByRowId(table, "user", 1)
        with pytest.raises(TableNoPermissionException):
            TableDeleteByRowId(table).delete([0])
    assert "s3cr3t" not in repr(vars(table)) + repr(table.table_schema.options)


def test_dlf_signatures_are_pypaimons(rest):
    keys = {"dlf.access-key-id": "id", "dlf.access-key-secret": "key", "dlf.security-token": "sts"}
    options = rest.options | keys | {"token.provider": "dlf", "dlf.region": "cn-hangzhou"}
    rowsmith.CatalogFactory.create(options).create_database("a b", False)
    signer, requests = DLFDefaultSigner("cn-hangzhou"), rest.log()
    assert [request["method"] for request in requests] == ["GET", "POST"]
    for request in requests:
        url, sent = urllib.parse.urlsplit(request["target"]), request["headers"]
        call = RESTAuthParameter(request["method"], url.path, request["body"], {})
        call.parameters = dict(pair.split("=") for pair in url.query.split("&") if pair)
        token = DLFToken("id", "key", "sts", None)
        assert sent["authorization"] == signer.authorization(call, token, "", sent)


def append_one(table, number):
    table.append({"id": [number]})


@pytest.mark.s3
def test_eight_forked_processes_append_to_s3_at_once(s3):
    """The children inherit the parent's open connections, and must not use them."""
    path = s3.directory + "/db.db/t"
    rowsmith.write(path, {"id": [8]}, options=s3.options)
    table, fork = rowsmith.open(path, options=s3.options), multiprocessing.get_context("fork")
    children = [fork.Process(target=append_one, args=(table, number)) for number in range(8)]
    for child in children:
        child.start()
    for child in children:
        child.join(60)
    assert [snapshot.id for snapshot in table.history()] == list(range(9, 0, -1))
    assert sorted(table.scan().to_arrow()["id"].to_pylist()) == list(range(9))


def test_a_table_that_the_server_has_renamed_is_found_by_pypaimon(rest):
    ours = rowsmith.CatalogFactory.create(rest.options)
    ours.create_database("db", False)
    rowsmith.write("db.t", ROWS, options=rest.options)
    ours.rename_table("db.t", "db.u")
    assert ours.list_tables("db") == ["u"]
    assert contents(pypaimon.CatalogFactory.create(rest.options).get_table("db.u"))["id"] == [0, 1]
