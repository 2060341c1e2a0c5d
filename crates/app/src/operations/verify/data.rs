//! Reads a data file whole, and holds everything that is said of it against its rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_compute::datums::observe;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::location::Location;
use rowsmith_domain::manifest::ManifestEntry;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::blob::BlobIndex;
use rowsmith_format::data::{OpenFile, Reading, positions};
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_table::{Workers, read_columns};

use super::Checker;
use super::keys::KeyCheck;
use crate::table::check_cancelled;

impl Checker {
    /// `listed_hashes` are those in the hash index of its bucket, if that is dynamic.
    pub(super) async fn check_data_file(
        &mut self,
        entry: &ManifestEntry,
        listed_hashes: Option<&[i32]>,
    ) -> Result<()> {
        let (data, storage) = (&entry.file, &self.table.files.storage);
        let directory = self.table.partitioning.bucket_directory(&entry.partition, entry.bucket)?;
        let location = data.location(&directory);
        if data.is_blob() {
            let index = BlobIndex::read(storage.as_ref(), data, &location).await?;
            index.check_records(storage.as_ref(), &location, data.size).await?;
        }
        if data.format().is_err() {
            let size = storage.size(&location).await?;
            if size != data.size {
                self.fault(
                    "readable",
                    &location,
                    format!("it has {size} bytes, but {} are recorded", data.size),
                );
            }
            return Ok(());
        }
        let reading = Reading::new(&self.table.settings, self.table.ports.clock.zone());
        let file = OpenFile::open(storage, data, &directory, reading).await?;
        let mut columns = self.schemas.columns_of(data).map_err(Error::corrupt)?;
        let mut claims = Vec::new();
        for (index, column) in
            columns.iter().enumerate().filter(|(_, column)| column.kind().is_ordered())
        {
            match data.stats_of(column, &columns) {
                Ok(stats) => {
                    claims.push(Claims::new(index, Whose::Manifest, vec![(0..data.rows, stats)]))
                }
                Err(error) => self.fault("statistics", &location, error),
            }
            if let OpenFile::Parquet(parquet) = &file {
                claims.push(Claims::new(index, Whose::Footer, parquet.row_group_stats(column)));
                claims.push(Claims::new(index, Whose::Footer, parquet.page_stats(column)));
            }
        }
        if let OpenFile::Parquet(parquet) = &file {
            self.check_parquet(parquet, &columns).await?;
        }
        Box::pin(self.check_file_indexes(data, &directory, &file, &columns)).await?;
        let mut keys = KeyCheck::new(&self.table, entry, listed_hashes, &mut columns)?;

        let mut all = RoaringBitmap::new();
        all.insert_range(positions(&(0..data.rows)));
        let pairs = columns.iter().map(|column| (column.clone(), column.clone())).collect();
        let means = (Workers::Inline, &self.table.memory);
        let mut batches = read_columns(&file, pairs, &Arc::new(all), Nanos::Wide, means);
        let mut row = 0;
        while let Some(batch) = batches.try_next().await? {
            check_cancelled(self.table.ports.progress.as_ref())?;
            claims
                .iter_mut()
                .try_for_each(|claims| claims.observe(row, batch.column(claims.column)))?;
            keys.observe(&batch)?;
            row += batch.num_rows() as u64;
            self.table.ports.progress.rows(batch.num_rows() as u64);
        }
        claims.iter().for_each(|claims| self.judge(&location, &columns[claims.column], claims));
        keys.problems()
            .into_iter()
            .for_each(|(check, problem)| self.fault(check, &location, problem));
        Ok(())
    }

    fn judge(&mut self, file: &Location, column: &Field, claims: &Claims) {
        // Spark answers MIN and MAX from a manifest. Only text and bytes may be cut short there.
        let must_be_exact = claims.whose == Whose::Manifest
            && !column.kind().is_text()
            && !column.kind().is_binary();
        for (rows, claimed, seen) in &claims.parts {
            let place = format!(
                "{file}: the {:?} statistics of `{}` in rows {rows:?}",
                claims.whose, column.name
            );
            let is_nan = |bound: &Option<Datum>| bound.as_ref().is_some_and(Datum::is_nan);
            let is_exact = |claimed: &Option<Datum>, seen: &Option<Datum>| {
                claimed.as_ref().is_none_or(|c| {
                    c.is_nan()
                        || seen.as_ref().and_then(|s| c.compare(s)).is_some_and(|o| o.is_eq())
                })
            };
            if claimed.nulls.is_some_and(|nulls| Some(nulls) != seen.nulls) {
                self.fault(
                    "statistics",
                    place,
                    format!("count {:?} nulls, not {:?}", claimed.nulls, seen.nulls),
                );
            } else if is_nan(&seen.max) && claimed.max.is_some() && !is_nan(&claimed.max) {
                self.warn("statistics", place, "leave out a NaN, whose rows Java may then skip");
            } else if !claimed.encloses(seen)
                || (must_be_exact
                    && !(is_exact(&claimed.min, &seen.min) && is_exact(&claimed.max, &seen.max)))
            {
                let zone = self.table.ports.clock.zone();
                let [said, found] = [claimed, seen].map(|stats| stats.span(column.kind(), &zone));
                self.fault(
                    "statistics",
                    place,
                    format!("give the bounds {said}, but the values span {found}"),
                );
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Whose {
    Manifest,
    Footer,
}

/// What is claimed of consecutive parts of one column, and what was seen in them.
struct Claims {
    column: usize,
    whose: Whose,
    parts: Vec<(Range<u64>, ColumnStats, ColumnStats)>,
}

impl Claims {
    fn new(column: usize, whose: Whose, claimed: Vec<(Range<u64>, ColumnStats)>) -> Self {
        let parts =
            claimed.into_iter().map(|(rows, claimed)| (rows, claimed, ColumnStats::empty()));
        Self { column, whose, parts: parts.collect() }
    }

    fn observe(&mut self, first_row: u64, values: &ArrayRef) -> Result<()> {
        let within = |row: u64| {
            usize::try_from(row.saturating_sub(first_row)).unwrap_or(usize::MAX).min(values.len())
        };
        let first = self.parts.partition_point(|(rows, ..)| rows.end <= first_row);
        for (rows, _, seen) in self.parts[first..]
            .iter_mut()
            .take_while(|(rows, ..)| within(rows.start) < values.len())
        {
            let start = within(rows.start);
            seen.absorb(observe(&values.slice(start, within(rows.end).saturating_sub(start)))?);
        }
        Ok(())
    }
}
