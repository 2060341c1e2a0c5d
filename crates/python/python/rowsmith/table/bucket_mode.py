"""How a table's rows get their buckets."""

import enum


class BucketMode(enum.Enum):
    HASH_FIXED = 1
    HASH_DYNAMIC = 2
    CROSS_PARTITION = 3
    BUCKET_UNAWARE = 4
    POSTPONE_MODE = 5
    POSTPONE_BUCKET = -2
    """Not a mode, but the `bucket` option of one."""
