"""Every class that we offer under one of PyPaimon's names has PyPaimon's signatures."""

import importlib
import inspect
import pkgutil

import rowsmith

# Methods that need a capability which Rowsmith does not have yet.
NOT_BUILT = {
    "TableWrite": "write_ray",
    "TableRead": "to_ray",
    "GenericRow": "get_blob",
    "FileSystemCatalog": "create_tag delete_tag get_tag list_tags_paged",
    "FileStoreTable": "new_batch_vector_search_builder",
}

# PyPaimon's own machinery, and what lies outside its write API. `__init__` stands for a class
# that users get from another object, and whose constructor takes PyPaimon's internals.
NOT_OFFERED = {
    "AsyncStreamingTableScan": "__init__",
    "ShardTableUpdator": "compute_from_files",
    "StreamReadBuilder": "with_bucket_filter with_buckets with_read_type",
    "BlobDescriptor": "is_blob_descriptor parse_if_serialized",
    "CatalogFactory": "create_from_context",
    "CommitMessage": "__init__",
    "DataFileMeta": """__init__ aligned_file_path assign_first_row_id assign_sequence_number
        collect_files copy_without_stats create creation_time_as_datetime
        creation_time_epoch_millis get_creation_time is_blob_file is_vector_file
        non_null_row_id_range physical_path row_id_range set_file_path""",
    "FileStoreTable": """__init__ branch_manager changelog_manager consumer_manager
        copy_without_time_travel create_row_key_extractor new_hybrid_search_builder
        new_snapshot_commit path_factory rename_branch rename_tag replace_tag rollback_helper
        rollback_to rollback_to_timestamp snapshot_manager tag_manager""",
    "FileSystemCatalog": """alter_database auth_table_query commit_snapshot create_branch
        create_partitions drop_branch drop_partitions fast_forward get_database get_database_path
        list_branches list_partitions_paged load_snapshot rename_branch rollback_to
        supports_version_management""",
    "GenericRow": "get_vector",
    "Predicate": "__init__ new_index new_literals test test_by_simple_stats to_arrow",
    "PyarrowFieldParser": "to_avro_schema to_avro_type",
    "ReadBuilder": "explain with_read_type",
    "Split": "merged_row_count",
    "TableRead": "__init__ convert_rows_to_arrow_batch to_duckdb to_torch",
    "TableScan": """__init__ plan_for_write scan_with_stats with_chunk_shuffle
        with_row_ranges with_shard with_slice""",
    "TableWrite": "roll_before_group_if_needed",
    "VectorType": "is_valid_element_type",
}


def shared_classes():
    for module in pkgutil.walk_packages(rowsmith.__path__, "rowsmith."):
        if "._" in module.name or module.name == "rowsmith.errors":
            continue
        theirs = importlib.import_module(module.name.replace("rowsmith", "pypaimon"))
        for name, ours in vars(importlib.import_module(module.name)).items():
            if inspect.isclass(ours) and ours.__module__ == module.name and hasattr(theirs, name):
                yield ours, getattr(theirs, name)


def methods(of):
    routines = inspect.getmembers(of, inspect.isroutine)
    return {name: each for name, each in routines if name == "__init__" or not name.startswith("_")}


def parameters(method):
    """Names, kinds and defaults. A parameter with a leading underscore is private."""
    every = inspect.signature(method).parameters.values()
    return [
        (each.name, each.kind, str(each.default)) for each in every if not each.name.startswith("_")
    ]


def test_signatures_are_pypaimons_apart_from_the_listed_methods():
    classes = list(shared_classes())
    assert len(classes) > 40
    differences, listed = {}, {}
    for ours, theirs in classes:
        have, name = methods(ours), ours.__name__
        differences[name] = {
            method
            for method, wanted in methods(theirs).items()
            if method not in have
            or (inspect.isfunction(wanted) and parameters(have[method]) != parameters(wanted))
        }
        lists = [
            each.get(base.__name__, "")
            for base in ours.__mro__
            for each in (NOT_BUILT, NOT_OFFERED)
        ]
        listed[name] = set(" ".join(lists).split())
        # A listed method is absent, not a stub. Only a constructor may be there and differ.
        assert listed[name] & have.keys() <= {"__init__"}, name
    assert differences == listed


def test_the_ray_functions_have_pypaimons_signatures():
    ours, theirs = map(importlib.import_module, ["rowsmith.ray", "pypaimon.ray"])
    shared = [name for name in ours.__all__ if name in theirs.__all__ and name.islower()]
    assert len(shared) == 9
    for name in set(shared) - {"lit", "source_col", "target_col"}:
        assert parameters(getattr(ours, name)) == parameters(getattr(theirs, name)), name
