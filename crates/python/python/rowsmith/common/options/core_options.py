"""The keys of table options, and some of a table's settings."""

from rowsmith.common.options.config_option import ConfigOption
from rowsmith.common.options.options import Options


class CoreOptions:
    """A table's `options`. Any option without a name here is given by its key."""

    BLOB_AS_DESCRIPTOR = ConfigOption("blob-as-descriptor")
    BLOB_DESCRIPTOR_FIELD = ConfigOption("blob-descriptor-field")
    BLOB_FIELD = ConfigOption("blob-field")
    BLOB_TARGET_FILE_SIZE = ConfigOption("blob.target-file-size")
    BRANCH = ConfigOption("branch")
    BUCKET = ConfigOption("bucket")
    BUCKET_KEY = ConfigOption("bucket-key")
    CHANGELOG_PRODUCER = ConfigOption("changelog-producer")
    DATA_EVOLUTION_ENABLED = ConfigOption("data-evolution.enabled")
    DATA_FILE_EXTERNAL_PATHS = ConfigOption("data-file.external-paths")
    DATA_FILE_EXTERNAL_PATHS_STRATEGY = ConfigOption("data-file.external-paths.strategy")
    DELETION_VECTORS_ENABLED = ConfigOption("deletion-vectors.enabled")
    FILE_COMPRESSION = ConfigOption("file.compression")
    FILE_FORMAT = ConfigOption("file.format")
    INCREMENTAL_BETWEEN_TIMESTAMP = ConfigOption("incremental-between-timestamp")
    MERGE_ENGINE = ConfigOption("merge-engine")
    ROW_TRACKING_ENABLED = ConfigOption("row-tracking.enabled")
    SCAN_MODE = ConfigOption("scan.mode")
    SCAN_SNAPSHOT_ID = ConfigOption("scan.snapshot-id")
    SCAN_TAG_NAME = ConfigOption("scan.tag-name")
    SCAN_TIMESTAMP = ConfigOption("scan.timestamp")
    SCAN_TIMESTAMP_MILLIS = ConfigOption("scan.timestamp-millis")
    SCAN_WATERMARK = ConfigOption("scan.watermark")
    SEQUENCE_FIELD = ConfigOption("sequence.field")
    SOURCE_SPLIT_OPEN_FILE_COST = ConfigOption("source.split.open-file-cost")
    SOURCE_SPLIT_TARGET_SIZE = ConfigOption("source.split.target-size")
    TARGET_FILE_ROW_NUM = ConfigOption("target-file-row-num")
    TARGET_FILE_SIZE = ConfigOption("target-file-size")

    def __init__(self, options: Options) -> None:
        self.options = options

    def bucket(self, default: int | None = None) -> int:
        return int(self.options.get(self.BUCKET, -1 if default is None else default))

    def file_format(self, default: str | None = None) -> str:
        return self.options.get(self.FILE_FORMAT, default or "parquet")

    def blob_as_descriptor(self, default: bool | None = None) -> bool:
        return self._is_on(self.BLOB_AS_DESCRIPTOR, default)

    def data_evolution_enabled(self, default: bool | None = None) -> bool:
        return self._is_on(self.DATA_EVOLUTION_ENABLED, default)

    def deletion_vectors_enabled(self, default: bool | None = None) -> bool:
        return self._is_on(self.DELETION_VECTORS_ENABLED, default)

    def row_tracking_enabled(self, default: bool | None = None) -> bool:
        return self._is_on(self.ROW_TRACKING_ENABLED, default)

    def _is_on(self, key: str, default: bool | None) -> bool:
        return self.options.get(key, str(default)).strip().lower() == "true"
