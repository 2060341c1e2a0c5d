//! Valid Parquet that Java's reader fails on or misreads.

use rowsmith_domain::Result;
use rowsmith_domain::types::Field;
use rowsmith_format::data::parquet::ParquetFile;

use super::Checker;

impl Checker {
    pub(super) async fn check_parquet(
        &mut self,
        file: &ParquetFile,
        columns: &[Field],
    ) -> Result<()> {
        let location = file.source().location();
        for column in columns {
            if let Some(problem) = file.misread_by_java(column) {
                self.fault(
                    "parquet-types",
                    location,
                    format!("column `{}` {problem}", column.name),
                );
            }
            for leaf in file.leaves(&column.name) {
                for row_group in 0..file.row_groups().len() {
                    let fetched =
                        file.source().fetch(vec![file.chunk_range(row_group, leaf)]).await?;
                    if file.chunk(&fetched, row_group, leaf)?.returns_to_dictionary() {
                        let problem = format!(
                            "in row group {row_group}, `{}` has a dictionary page after a \
                             plain one",
                            column.name
                        );
                        self.fault("parquet-pages", location, problem);
                    }
                }
            }
        }
        Ok(())
    }
}
