//! Every option of Java's `CoreOptions` and of its file formats, with what Rowsmith does about it.
//!
//! The list in `docs/features.md` is printed from this one.

use super::support::Use::{
    Cleaning, Committing, FollowingOverwrites, Reading, Tagging, Upkeep, Writing,
};
use super::support::{Entry, Support, Use};

/// Older keys of an option, which count in this order where its present key is not set.
pub(super) const OLDER_KEYS: &[(&str, &[&str])] = &[
    ("blob-descriptor-field", &["blob.stored-descriptor-fields"]),
    (
        "ignore-delete",
        &["first-row.ignore-delete", "deduplicate.ignore-delete", "partial-update.ignore-delete"],
    ),
    ("write-only", &["write.compaction-skip"]),
];

const EVERYTHING: &[Use] = &[Reading, Writing, Upkeep];
const ROWS: &[Use] = &[Reading, Writing];
const COMMITS: &[Use] = &[Writing, Committing];
const WRITING: &[Use] = &[Writing];
const NO_VALUE: &[&str] = &[];
const OFF: &[&str] = &["false"];

/// The options. A key that none of them fits is stored, and ignored.
pub const TABLE: &[Entry] = &[
    refused(EVERYTHING, "format and object tables", "type", &["table", "materialized-table"]),
    refused(EVERYTHING, "chain tables", "chain-table.enabled", OFF),
    refused(ROWS, "blob views and video frames", "blob-view-field video-frame-field", NO_VALUE),
    refused(ROWS, "files that are not sorted by key", "pk-clustering-override", OFF),
    refused(ROWS, "shredded maps", "fields.*.map.storage-layout", &["default"]),
    refused(
        ROWS,
        "the branches of chain tables",
        "scan.fallback-snapshot-branch scan.fallback-delta-branch",
        NO_VALUE,
    ),
    refused(
        EVERYTHING,
        "other versions or parts of a table",
        "incremental-between incremental-between-timestamp incremental-to-auto-tag scan.bucket \
         scan.creation-time-millis scan.file-creation-time-millis scan.timestamp \
         scan.timestamp-millis scan.version scan.watermark",
        NO_VALUE,
    ),
    refused(&[Reading], "travel by time", "log.scan.timestamp-millis", NO_VALUE),
    refused(
        &[Reading],
        "other starting points of a scan",
        "scan.mode log.scan",
        &["default", "full", "latest", "latest-full", "from-snapshot", "from-snapshot-full"],
    ),
    refused(&[Reading], "the scans of Java's compactions", "batch-scan-mode", &["none"]),
    refused(WRITING, "keys given as options", "primary-key partition", NO_VALUE),
    refused(WRITING, "vector columns given as options", "vector-field", NO_VALUE),
    refused(WRITING, "blobs in other storage", "blob-external-storage*", NO_VALUE),
    refused(
        WRITING,
        "null for a blob that cannot be fetched",
        "blob-write-null-on-missing-file blob-write-null-on-fetch-failure",
        OFF,
    ),
    refused(
        COMMITS,
        "Java's steps at a commit",
        "commit.callbacks commit.strict-mode.last-safe-snapshot",
        NO_VALUE,
    ),
    refused(
        &[Writing, Committing, Tagging],
        "Iceberg's catalog services",
        "metadata.iceberg.storage",
        &["disabled", "table-location", "hadoop-catalog"],
    ),
    refused(
        &[Writing, Committing, Tagging],
        "later versions of Iceberg",
        "metadata.iceberg.format-version",
        &["2"],
    ),
    refused(WRITING, "row sidecars", "data-evolution.row-sidecar.enabled", OFF),
    refused(
        WRITING,
        "other choices among external paths",
        "data-file.external-paths.strategy",
        &["none", "round-robin", "specific-fs"],
    ),
    refused(WRITING, "bloom filters in ORC files", "orc.bloom.filter.columns", NO_VALUE),
    refused(WRITING, "indexes of primary-key tables", "pk-*.index.columns", NO_VALUE),
    refused(WRITING, "Avro record names", "avro.row-name-mapping", NO_VALUE),
    // Their keys may lie beside them, in files that no manifest names.
    refused(
        &[Writing, Cleaning],
        "encrypted files",
        "parquet.encryption* parquet.crypto.factory.class orc.encrypt",
        NO_VALUE,
    ),
    refused(&[Writing, Upkeep], "manifests in other formats", "manifest.format", &["avro"]),
    refused(COMMITS, "sequence numbers in snapshots", "write.sequence-number-init-mode", &["scan"]),
    refused(&[FollowingOverwrites], "overwrites in a changelog", "streaming-read-overwrite", OFF),
    refused(&[Tagging], "Java's steps for a new tag", "tag.callbacks tag.create-success-file", OFF),
    implemented(
        "Kinds of table",
        "row-tracking.enabled data-evolution.enabled deletion-vectors.enabled \
         deletion-vectors.bitmap64 deletion-vectors.merge-on-read \
         deletion-vector.index-file.target-size primary-key.nullable query-auth.enabled",
    ),
    implemented(
        "Buckets",
        "bucket bucket-key bucket-function.type dynamic-bucket.target-row-num \
         dynamic-bucket.max-buckets postpone.batch-write-fixed-bucket \
         postpone.batch-write-fixed-bucket.max-parallelism postpone.default-bucket-num \
         postpone.target-row-num-per-bucket postpone.target-size-per-bucket",
    ),
    implemented(
        "Merge engines",
        "merge-engine sequence.field sequence.field.sort-order rowkind.field ignore-delete \
         first-row.ignore-delete deduplicate.ignore-delete partial-update.ignore-delete \
         ignore-update-before aggregation.remove-record-on-delete \
         partial-update.remove-record-on-delete fields.default-aggregate-function \
         fields.*.aggregate-function fields.*.ignore-retract fields.*.list-agg-delimiter \
         fields.*.distinct fields.*.count-limit fields.*.nested-key \
         fields.*.nested-key-null-strategy fields.*.nested-sequence-field fields.*.ts-field \
         fields.*.sequence-group partial-update.remove-record-on-sequence-group \
         sequence.snapshot-ordering",
    ),
    implemented(
        "Changelog files",
        "changelog-producer changelog-producer.row-deduplicate \
         changelog-producer.row-deduplicate-ignore-fields \
         changelog-file.prefix changelog-file.format changelog-file.compression \
         changelog-file.stats-mode delete.force-produce-changelog",
    ),
    implemented(
        "Data files",
        "file.format file.compression file.compression.zstd-level file.block-size \
         file.suffix.include.compression target-file-size target-file-row-num data-file.prefix \
         data-file.thin-mode parquet.block.size parquet.page.size parquet.page.row.count.limit \
         parquet.enable.dictionary parquet.dictionary.page.size orc.timestamp-ltz.legacy.type \
         metadata.stats-mode metadata.stats-keep-first-n-columns fields.*.stats-mode",
    ),
    implemented(
        "Levels, codecs and pages",
        "file.format.per.level file.compression.per.level metadata.stats-mode.per.level \
         parquet.compression orc.compress avro.codec parquet.writer.version",
    ),
    implemented(
        "File indexes and bloom filters",
        "file-index.*.columns file-index.bloom-filter.*.items file-index.bloom-filter.*.fpp \
         file-index.bitmap.*.version file-index.bitmap.*.index-block-size \
         file-index.range-bitmap.*.chunk-size file-index.in-manifest-threshold \
         file-index.read.enabled parquet.bloom.filter.enabled parquet.bloom.filter.enabled#* \
         parquet.bloom.filter.expected.ndv#* parquet.bloom.filter.fpp#*",
    ),
    implemented(
        "Where files go",
        "data-file.path-directory data-file.external-paths data-file.external-paths.specific-fs \
         index-file-in-data-file-dir partition.default-name partition.legacy-name",
    ),
    implemented(
        "Blobs and vectors",
        "blob-field blob-descriptor-field blob.stored-descriptor-fields blob-as-descriptor \
         blob.target-file-size vector.file.format",
    ),
    implemented(
        "Global indexes",
        "global-index.enabled global-index.external-path global-index.column-update-action \
         global-index.row-count-per-shard global-index.search-mode scalar-index.search-mode \
         vector-index.search-mode full-text-index.search-mode sorted-index.records-per-range",
    ),
    implemented(
        "Commits and schemas",
        "commit.timeout commit.max-retries commit.min-retry-wait commit.max-retry-wait \
         commit.user-prefix snapshot.ignore-empty-commit dynamic-partition-overwrite \
         data-evolution.row-id-conflict-rewrite.max-size manifest.compression \
         manifest.target-file-size manifest.merge-min-count \
         manifest.full-compaction-threshold-size add-column-before-partition",
    ),
    implemented("Rows from another branch", "scan.fallback-branch scan.primary-branch"),
    implemented(
        "Iceberg metadata",
        "metadata.iceberg.storage-location metadata.iceberg.delete-after-commit.enabled \
         metadata.iceberg.previous-versions-max metadata.iceberg.manifest-legacy-version",
    ),
    implemented(
        "Changes of type",
        "alter-column-null-to-not-null.disabled disable-explicit-type-casting",
    ),
    implemented(
        "Compaction and expiry",
        "write-only write.compaction-skip num-levels num-sorted-run.compaction-trigger \
         compaction.max-size-amplification-percent compaction.size-ratio \
         compaction.force-up-level-0 force-lookup full-compaction.delta-commits \
         compaction.min.file-num source.split.open-file-cost source.split.target-size \
         record-level.expire-time \
         record-level.time-field snapshot.num-retained.min snapshot.num-retained.max \
         snapshot.time-retained snapshot.expire.limit",
    ),
    implemented(
        "Expiry of changelogs, consumers and partitions",
        "changelog.num-retained.min changelog.num-retained.max changelog.time-retained \
         consumer.expiration-time consumer.changelog-only partition.expiration-time \
         partition.expiration-strategy partition.expiration-max-num partition.timestamp-formatter \
         partition.timestamp-pattern",
    ),
    implemented(
        "Tags",
        "tag.default-time-retained tag.time-expire-enabled tag.automatic-creation \
         tag.automatic-completion tag.creation-period tag.creation-period-duration \
         tag.creation-delay tag.period-formatter tag.num-retained-max sink.process-time-zone \
         sink.watermark-time-zone",
    ),
    implemented("Versions", "branch scan.snapshot-id scan.tag-name"),
    harmless(
        "They size Java's buffers, caches and threads",
        "async-file-write blob.copy-buffer-size cache-page-size delete-file.thread-num \
         file-operation.thread-num file-reader-async-threshold global-index.build.* \
         global-index.thread-num local-kv-db.block-size local-merge-buffer-size \
         local-sort.max-num-file-handles lookup.* page-size read.batch-size sort-engine \
         sort-spill-* spill-compression* write-buffer-* write-max-writers-to-spill write.batch-*",
    ),
    harmless(
        "They say when Java compacts, and how it arranges files",
        "blob-compaction.enabled clustering.* commit.force-compact compaction.* \
         data-evolution.compaction.rewrite-row-ids data-evolution.reassign.* \
         changelog-producer.* lookup-compact* lookup-wait manifest-sort.* \
         manifest.merge-optimize.enabled num-sorted-run.stop-trigger overwrite-upgrade \
         postpone.batch-write-fixed-bucket.rescale-load-factor \
         row-tracking.partition-group-on-commit sink.clustering.* sort-compaction.* \
         vector.target-file-size zorder.var-length-contribution",
    ),
    harmless(
        "They tune encodings that every reader understands",
        "manifest.delete-file-drop-stats metadata.stats-dense-store avro.* orc.* parquet.*",
    ),
    harmless(
        "A REST catalog learns the partitions from each commit, and a file system keeps no list",
        "metastore.partitioned-table",
    ),
    harmless(
        "They say how Java shreds variants. Rowsmith writes them whole, and both read either",
        "variant.shreddingSchema parquet.variant.shreddingSchema variant.inferShreddingSchema \
         variant.shredding.*",
    ),
    harmless("They tune Iceberg's manifests, or reach its catalog services", "metadata.iceberg.*"),
    harmless(
        "Java no longer reads it; a default value is part of its column",
        "fields.*.default-value",
    ),
    harmless(
        "They steer Flink's and Spark's jobs",
        "auto-create blob-descriptor.* blob.split-by-file-size bucket-append-ordered \
         commit.discard-duplicate-files commit.force-create-snapshot cross-partition-upsert.* \
         data-evolution.merge-into.* \
         dynamic-bucket.assigner-parallelism dynamic-bucket.initial-buckets \
         key-value.sequence_number.enabled materialized-table.* partition.sink-strategy path \
         postpone.merge-on-read scan.manifest.parallelism scan.max-splits-per-task \
         scan.plan-auto-tag-for-read.time-retained scan.plan-sort-partition sink.* \
         table-read.sequence-number.enabled vector-search.* \
         visibility-callback.*",
    ),
    harmless(
        "They steer Java's streaming reads",
        "consumer-id consumer.* continuous.discovery-interval scan.bounded.watermark \
         stream-scan-mode streaming-read-* streaming.read.snapshot.delay",
    ),
    harmless(
        "Java does this upkeep at its own next commit or job",
        "end-input.check-partition-expire metastore.tag-to-partition* \
         partition.end-input-to-done partition.expiration-* \
         partition.idle-time-to-report-statistic partition.mark-done-action* \
         snapshot.clean-empty-directories snapshot.expire.clean-empty-directories \
         snapshot.expire.execution-mode snapshot.watermark-idle-timeout tag.*",
    ),
    harmless(
        "They set Java's own checks; Rowsmith's stay as they are",
        "deletion-vectors.modifiable partition.timestamp-format.strict \
         scan.fallback-branch.read-fail-fast \
         scan.ignore-corrupt-files scan.ignore-lost-files",
    ),
    harmless(
        "They only refine something that is refused",
        "blob-view.resolve.enabled chain-table.* commit.callback.* \
         data-evolution.row-sidecar.* data-file.external-paths.weights \
         fields.*.index.options fields.*.map.shared-shredding.max-columns \
         fields.*.map.shared-shredding.column-placement-policy fields.*.pk-vector.index.type \
         fields.*.pk-vector.distance.metric format-table.* \
         incremental-between-scan-mode incremental-between-tag-to-snapshot",
    ),
];

const fn refused(
    uses: &'static [Use],
    topic: &'static str,
    keys: &'static str,
    except: &'static [&'static str],
) -> Entry {
    Entry { topic, support: Support::Refused { uses, except }, keys }
}

const fn implemented(topic: &'static str, keys: &'static str) -> Entry {
    Entry { topic, support: Support::Implemented, keys }
}

const fn harmless(reason: &'static str, keys: &'static str) -> Entry {
    Entry { topic: reason, support: Support::Harmless, keys }
}
