//! Where a new data file goes, and what its manifest entry says.

use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::location::Location;
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::Field;
use rowsmith_ports::Job;

pub(crate) struct Destination {
    pub(crate) file: Location,
    is_external: bool,
}

impl Destination {
    /// For the file `name` of the bucket `place`. An update goes `beside` the file that it lies over.
    pub(crate) fn new(
        job: &Job,
        place: &BucketRef,
        beside: Option<&DataFile>,
        name: &str,
    ) -> Result<Self> {
        let BucketRef { partition, bucket, .. } = place;
        let partitioning = Partitioning::new(&job.plan.table, &job.plan.schema, job.clock.zone())?;
        let external = match beside.and_then(|file| file.external_path.as_deref()) {
            Some(path) => Some(Location::new(path).parent()),
            None => partitioning.external_directory(
                partition,
                *bucket,
                job.ids.next().as_bytes()[15].into(),
            )?,
        };
        let is_external = external.is_some();
        Ok(Self {
            file: external
                .map_or_else(|| partitioning.bucket_directory(partition, *bucket), Ok)?
                .join(name),
            is_external,
        })
    }

    /// The finished file, whose `columns` have these true `stats`.
    pub(crate) fn describe(
        &self,
        job: &Job,
        (rows, size): (u64, u64),
        columns: &[Field],
        stats: Vec<ColumnStats>,
    ) -> Result<DataFile> {
        let mut file = DataFile::written(
            self.file.name().to_owned(),
            rows,
            (&job.plan.schema, &job.settings),
            columns,
            stats,
        )?;
        (file.size, file.created_millis) = (size, Some(job.clock.now_millis()));
        file.external_path = self.is_external.then(|| self.file.to_string());
        Ok(file)
    }
}
