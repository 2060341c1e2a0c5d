import pyarrow as pa

import pypaimon
import rowsmith


def ids(catalog, name):
    builder = catalog.get_table(name).new_read_builder()
    rows = builder.new_read().to_arrow(builder.new_scan().plan().splits())
    return sorted(rows["id"].to_pylist())


def test_pypaimon_reads_our_branch(warehouse, path):
    rowsmith.write(path, {"id": [1, 2]})
    table = rowsmith.open(path)
    table.create_branch("work")
    rowsmith.open(path, branch="work").append({"id": [3]})
    table.delete(where="id = 1")
    catalog = pypaimon.CatalogFactory.create({"warehouse": str(warehouse)})
    assert catalog.list_branches("db.t") == ["work"]
    assert ids(catalog, "db.t$branch_work") == [1, 2, 3]
    table.publish("work")
    assert ids(catalog, "db.t") == [2, 3]


def test_a_branch_of_pypaimon_is_published(warehouse, path):
    rowsmith.write(path, {"id": [1, 2]})
    catalog = pypaimon.CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_tag("db.t", "start")
    catalog.create_branch("db.t", "work", "start")
    builder = catalog.get_table("db.t$branch_work").new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(pa.table({"id": [3]}))
    builder.new_commit().commit(writer.prepare_commit())
    table = rowsmith.open(path)
    table.append({"id": [4]})
    assert list(table.branches()) == ["work"]
    assert table.publish("work").inserted == 1
    assert ids(catalog, "db.t") == [1, 2, 3, 4]
