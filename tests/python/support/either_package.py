"""Steps that work on a table of Rowsmith or of PyPaimon."""

import importlib


def opened(package, warehouse, name="db.t"):
    catalog = importlib.import_module(package).CatalogFactory.create({"warehouse": str(warehouse)})
    return catalog.get_table(name)


def contents(table):
    builder = table.new_read_builder()
    return builder.new_read().to_arrow(builder.new_scan().plan().splits()).sort_by("id").to_pydict()


def write(builder, data):
    writer = builder.new_write()
    writer.write_arrow(data)
    builder.new_commit().commit(writer.prepare_commit())
    writer.close()


def read(builder, scan=None):
    return builder.new_read().to_arrow((scan or builder.new_scan()).plan().splits())


def created(package, warehouse, schema, **definition):
    """The new table `db.t`, with an Arrow `schema`."""
    module = importlib.import_module(package)
    catalog = module.CatalogFactory.create({"warehouse": str(warehouse)})
    catalog.create_database("db", True)
    # Without a comment, PyPaimon stores a null that `verify` warns of.
    described = module.Schema.from_pyarrow_schema(schema, comment="a table", **definition)
    catalog.create_table("db.t", described, False)
    return catalog.get_table("db.t")
