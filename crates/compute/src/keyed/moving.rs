//! Routes the rows of a table whose keys move between partitions, in bounded memory.
//!
//! Only keys are sorted: the new rows' together with those that the table has. One pass over them
//! gives each row its deliveries, which are then sorted back into the order of the rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryBuilder, Int8Array, RecordBatch, UInt64Array};
use arrow::compute::{take, take_record_batch};
use arrow::datatypes::Int64Type;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::moving::Homes;
use rowsmith_domain::keyed::{Keyed, RowKind};
use rowsmith_domain::options::Settings;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::{kinds, with_key_order};
use crate::key_bounds::KeyBounds;
use crate::partition::{members, partitions_with};
use crate::sort::{Sorted, Sorter};
use crate::spill::Room;
use crate::{batch_of, last_numbers, numbers, select};

/// The sequence number of a delivery is twice its row's position, and one more for the row itself.
/// That leaves room before each row for the `-D` that vacates its key's old partition.
const NUMBERS_PER_ROW: i64 = 2;

/// What one row, stored or new, says about its key.
#[derive(Clone, Copy)]
enum Claim {
    Stored { partition: usize, bucket: BucketId },
    New { partition: usize, position: i64, retracts: bool },
}

impl Claim {
    const BYTES: usize = 20;

    /// Bytes that put a key's stored rows first, and its new ones in their order.
    fn to_bytes(self) -> [u8; Self::BYTES] {
        let (rank, partition, detail) = match self {
            Self::Stored { partition, bucket } => (0, partition, bucket.0),
            Self::New { partition, position, retracts } => {
                (position + 1, partition, retracts.into())
            }
        };
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&rank.to_be_bytes());
        bytes[8..16].copy_from_slice(&(partition as u64).to_be_bytes());
        bytes[16..].copy_from_slice(&detail.to_be_bytes());
        bytes
    }

    /// Takes apart a key that is followed by its claim.
    fn after_key(bytes: &[u8]) -> Option<(&[u8], Self)> {
        let (rest, detail) = bytes.split_last_chunk()?;
        let (rest, partition) = rest.split_last_chunk()?;
        let (key, rank) = rest.split_last_chunk()?;
        let detail = i32::from_be_bytes(*detail);
        let partition = usize::try_from(u64::from_be_bytes(*partition)).ok()?;
        let claim = match i64::from_be_bytes(*rank) {
            0 => Self::Stored { partition, bucket: BucketId(detail) },
            rank => Self::New { partition, position: rank - 1, retracts: detail != 0 },
        };
        Some((key, claim))
    }
}

/// Takes the keys of a write and of the table, and works out where the write's rows go.
pub struct Mover {
    /// The whole primary key.
    key: Vec<Field>,
    partition_columns: Vec<Field>,
    homes: Homes,
    bounds: Vec<KeyBounds>,
    claims: Sorter,
    rows_seen: i64,
    room: Room,
}

impl Mover {
    /// For a write on top of `plan`.
    pub fn new(plan: &Plan, keyed: &Keyed, settings: &Settings, room: &Room) -> Result<Self> {
        let key = plan.schema.columns_named(&plan.schema.primary_keys)?;
        Ok(Self {
            bounds: key.iter().map(|_| KeyBounds::default()).collect(),
            key,
            partition_columns: plan.schema.columns_named(&plan.schema.partition_keys)?,
            homes: Homes::new(keyed, &plan.groups, &settings.buckets),
            claims: Sorter::new(room),
            rows_seen: 0,
            room: room.clone(),
        })
    }

    /// The columns of the primary key.
    pub fn key(&self) -> &[Field] {
        &self.key
    }

    /// Takes the next `rows` of the write, which end with their kinds.
    pub fn add_new(&mut self, rows: &RecordBatch) -> Result<()> {
        let keys = select(rows, &self.key)?;
        for (bounds, values) in self.bounds.iter_mut().zip(keys.columns()) {
            bounds.add(values)?;
        }
        let mut partitions = vec![0; rows.num_rows()];
        for (values, members) in members(rows, &self.partition_columns)? {
            let partition = self.homes.number_of(&values);
            members.into_iter().for_each(|row| partitions[row] = partition);
        }
        let positions = self.rows_seen..;
        self.rows_seen += count_of(rows);
        let claims = positions.zip(partitions).zip(kinds(rows));
        let claims = claims.map(|((position, partition), kind)| Claim::New {
            partition,
            position,
            retracts: RowKind::retracts(*kind),
        });
        self.claims.push(with_claims(&keys, claims)?)
    }

    /// Ends the write's rows, and returns a condition that all their keys meet.
    pub fn end_new(&mut self) -> Predicate {
        let bounds = std::mem::take(&mut self.bounds).into_iter().zip(&self.key);
        Predicate::All(bounds.map(|(bounds, column)| bounds.condition(column, true)).collect())
    }

    /// Takes `keys` that are live in the bucket `place`.
    pub fn add_stored(&mut self, place: &BucketRef, keys: &RecordBatch) -> Result<()> {
        let partition = self.homes.number_of(&place.partition);
        let claim = Claim::Stored { partition, bucket: place.bucket };
        self.claims.push(with_claims(keys, std::iter::repeat(claim))?)
    }

    /// Where each row of the write goes.
    pub fn finish(mut self) -> Result<Routes> {
        let mut sorter = Sorter::new(&self.room);
        let mut last_key = Vec::new();
        let mut deliveries = Vec::new();
        for batch in self.claims.finish()?.all() {
            let batch = batch?;
            let mut places = Vec::new();
            let mut sequences = Vec::new();
            for bytes in batch.column(0).as_binary::<i32>().iter().flatten() {
                let (key, claim) = Claim::after_key(bytes)
                    .ok_or_else(|| Error::internal("a sorted key lost its claim"))?;
                if key != last_key {
                    key.clone_into(&mut last_key);
                    self.homes.next_key();
                }
                match claim {
                    Claim::Stored { partition, bucket } => self.homes.found(partition, bucket),
                    Claim::New { partition, position, retracts } => {
                        self.homes.route(partition, retracts, &mut deliveries);
                        for delivery in deliveries.drain(..) {
                            places.push((delivery.place as u64).cast_signed());
                            sequences
                                .push(position * NUMBERS_PER_ROW + i64::from(!delivery.vacates));
                        }
                    }
                }
            }
            let columns = [("place", numbers(places)), ("sequence", numbers(sequences))];
            sorter.push(RecordBatch::try_from_iter(columns).map_err(Error::internal_from)?)?;
        }
        let places = self.homes.into_places();
        let partitions = places.iter().map(|place| (&place.partition, []));
        Ok(Routes {
            partitions: partitions_with(&self.partition_columns, [], partitions)?,
            places,
            deliveries: sorter.finish()?,
            rows_seen: 0,
        })
    }
}

fn count_of(rows: &RecordBatch) -> i64 {
    (rows.num_rows() as u64).cast_signed()
}

/// One column of bytes: each of `keys`, and then its claim.
fn with_claims(keys: &RecordBatch, claims: impl Iterator<Item = Claim>) -> Result<RecordBatch> {
    let ordered = with_key_order(keys)?;
    let encoded = ordered.column(keys.num_columns()).as_binary::<i32>();
    let size = encoded.value_data().len() + keys.num_rows() * Claim::BYTES;
    let mut builder = BinaryBuilder::with_capacity(keys.num_rows(), size);
    let mut bytes = Vec::new();
    for (key, claim) in encoded.iter().flatten().zip(claims) {
        key.clone_into(&mut bytes);
        bytes.extend(claim.to_bytes());
        builder.append_value(&bytes);
    }
    let column: ArrayRef = Arc::new(builder.finish());
    RecordBatch::try_from_iter([("claim", column)]).map_err(Error::internal_from)
}

/// Where the rows of a write go.
pub struct Routes {
    places: Vec<BucketRef>,
    /// A row with the partition columns for each of `places`.
    partitions: RecordBatch,
    /// Each one's place, and then its sequence number.
    deliveries: Sorted,
    rows_seen: i64,
}

/// Rows as they are to be stored.
pub struct Delivered {
    /// The rows, each with its bucket's partition, and last their kinds.
    pub rows: RecordBatch,
    /// The index of each one's bucket among [`Routes::places`].
    pub places: Vec<usize>,
    /// Numbers from 0 on that order all rows of the write, across buckets.
    pub sequences: Vec<i64>,
    /// The first of the rows that deletes a key from the partition that it leaves.
    pub first_vacating: Option<usize>,
}

impl Routes {
    /// The buckets that get rows.
    pub fn places(&self) -> &[BucketRef] {
        &self.places
    }

    /// What becomes of the next `rows` of the write, which it takes a second time.
    pub fn deliver(&mut self, rows: &RecordBatch) -> Result<Vec<Delivered>> {
        let first = self.rows_seen;
        self.rows_seen += count_of(rows);
        let range = first * NUMBERS_PER_ROW..self.rows_seen * NUMBERS_PER_ROW;
        self.deliveries.range(range).map(|some| self.delivered(rows, first, &some?)).collect()
    }

    /// Makes `deliveries` of `rows`, the first of which has the position `first` in the write.
    fn delivered(
        &self,
        rows: &RecordBatch,
        first: i64,
        deliveries: &RecordBatch,
    ) -> Result<Delivered> {
        let places = deliveries.column(0);
        let sequences = last_numbers(deliveries);
        let vacates = |sequence: &i64| sequence % NUMBERS_PER_ROW == 0;
        let sources =
            sequences.iter().map(|sequence| (sequence / NUMBERS_PER_ROW - first).cast_unsigned());
        let taken = take_record_batch(rows, &UInt64Array::from_iter_values(sources))
            .map_err(Error::internal_from)?;

        let mut columns = taken.columns().to_vec();
        for (field, column) in rows.schema_ref().fields().iter().zip(&mut columns) {
            if let Some(values) = self.partitions.column_by_name(field.name()) {
                *column = take(values, places, None).map_err(Error::internal_from)?;
            }
        }
        let kind = |(kind, sequence): (&i8, &i64)| {
            if vacates(sequence) { RowKind::Delete as i8 } else { *kind }
        };
        columns.pop();
        columns.push(Arc::new(Int8Array::from_iter_values(
            kinds(&taken).iter().zip(sequences).map(kind),
        )));
        let places = places.as_primitive::<Int64Type>().values().iter();
        Ok(Delivered {
            rows: batch_of(rows.schema_ref(), columns, taken.num_rows())?,
            places: places
                .map(|place| usize::try_from(*place).map_err(Error::internal))
                .collect::<Result<_>>()?,
            sequences: sequences.to_vec(),
            first_vacating: sequences.iter().position(vacates),
        })
    }
}
