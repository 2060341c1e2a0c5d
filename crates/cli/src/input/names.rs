//! Matches the names in a file with the table's columns.

use std::collections::HashMap;

use rowsmith::{DataType, Error, Field, ROW_ID, Result};

use super::Purpose;

/// The most columns in a file. It stops JSON Lines whose keys are really data.
const MAX_COLUMNS: usize = 10_000;

/// The table's columns: those it has, or those that the files so far would give it.
pub(super) struct Names {
    columns: Vec<(String, Option<DataType>)>,
    by_name: HashMap<String, usize>,
    by_loose_name: HashMap<String, Vec<usize>>,
    purpose: Purpose,
}

/// A name without the differences that typing brings.
fn loose(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Names {
    pub(super) fn new(purpose: Purpose) -> Self {
        let known = match &purpose {
            Purpose::Create(_) => Vec::new(),
            Purpose::Append(columns)
            | Purpose::Update(columns)
            | Purpose::Upsert(columns)
            | Purpose::DeleteKeys(columns) => columns.clone(),
            // A row that only deletes has no values for the other columns.
            Purpose::Merge(columns) => {
                columns.iter().map(|c| Field::new(&c.name, c.kind().clone())).collect()
            }
            Purpose::Delete => vec![Field::row_id()],
        };
        let mut names = Self {
            columns: Vec::new(),
            by_name: HashMap::new(),
            by_loose_name: HashMap::new(),
            purpose,
        };
        known.into_iter().for_each(|column| names.add(column.name, Some(column.data_type)));
        names
    }

    pub(super) fn purpose(&self) -> &Purpose {
        &self.purpose
    }

    /// The column that `name` means: the one spelled so, or the only one spelled much like it.
    pub(super) fn find(&self, name: &str) -> Option<usize> {
        let similar =
            || self.by_loose_name.get(&loose(name)).filter(|all| all.len() == 1).map(|all| all[0]);
        self.by_name.get(name).or(self.by_name.get(name.trim())).copied().or_else(similar)
    }

    /// The column for a file's next `name`, after those in `targets`. `None` means to ignore it.
    pub(super) fn resolve(
        &mut self,
        name: &str,
        targets: &[Option<usize>],
    ) -> Result<Option<usize>> {
        let taken = |column: &usize| targets.contains(&Some(*column));
        match (self.find(name), &self.purpose) {
            _ if targets.len() >= MAX_COLUMNS => {
                Err(Error::invalid(format!("there are more than {MAX_COLUMNS} columns")))
            }
            (Some(column), _) if !taken(&column) => Ok(Some(column)),
            (None, Purpose::Delete | Purpose::DeleteKeys(_)) => Ok(None),
            (None, Purpose::Merge(_)) => {
                self.add(name.trim().to_owned(), None);
                Ok(Some(self.columns.len() - 1))
            }
            // A new table may have both `x` and `X`, if one file has both.
            (_, Purpose::Create(given)) if !self.by_name.contains_key(name.trim()) => {
                let given = given.iter().find(|(given, _)| loose(given) == loose(name));
                self.add(name.trim().to_owned(), given.map(|(_, data_type)| data_type.clone()));
                Ok(Some(self.columns.len() - 1))
            }
            (Some(column), _) => {
                Err(Error::invalid(format!("column `{}` appears twice", self.columns[column].0)))
            }
            (None, _) => {
                let known = self.columns.iter().map(|(name, _)| name.as_str());
                Err(Error::unknown_column(name, known).within("the table"))
            }
        }
    }

    /// Refuses a file whose columns, `targets`, lack those that the purpose finds rows by.
    pub(super) fn require_keys(&self, targets: &[Option<usize>]) -> Result<()> {
        if let Purpose::DeleteKeys(key) = &self.purpose
            && let Some(column) =
                key.iter().find(|column| !targets.contains(&self.find(&column.name)))
        {
            return Err(Error::invalid(format!(
                "it has no column `{}`, which is part of the key",
                column.name
            )));
        }
        let by_key = match self.purpose {
            Purpose::Update(_) => "upsert",
            Purpose::Delete => "delete",
            _ => return Ok(()),
        };
        if !targets.contains(&self.find(ROW_ID)) {
            return Err(Error::invalid(format!(
                "it has no column `{ROW_ID}`; `scan --columns {ROW_ID},…` shows the ids, and \
                 `{by_key} --on COLUMN` finds rows by a key instead"
            )));
        }
        Ok(())
    }

    /// The type of `column`, unless it is still to be inferred.
    pub(super) fn data_type(&self, column: usize) -> Option<&DataType> {
        self.columns[column].1.as_ref()
    }

    /// Gives `column` a type, unless it has one.
    pub(super) fn suggest(
        &mut self,
        column: usize,
        data_type: impl FnOnce() -> Result<DataType>,
    ) -> Result<()> {
        if self.columns[column].1.is_none() {
            self.columns[column].1 = Some(data_type()?);
        }
        Ok(())
    }

    /// The columns, with `infer` for the types that are still open.
    pub(super) fn into_columns(self, infer: impl Fn(usize) -> DataType) -> Result<Vec<Field>> {
        if let Purpose::Create(given) = &self.purpose
            && let Some((name, _)) = given.iter().find(|(name, _)| self.find(name).is_none())
        {
            return Err(Error::invalid(format!(
                "--type names `{name}`, which is no column of the input"
            )));
        }
        let columns = self.columns.into_iter().enumerate();
        Ok(columns
            .map(|(at, (name, known))| Field::new(name, known.unwrap_or_else(|| infer(at))))
            .collect())
    }

    fn add(&mut self, name: String, data_type: Option<DataType>) {
        self.by_name.insert(name.clone(), self.columns.len());
        self.by_loose_name.entry(loose(&name)).or_default().push(self.columns.len());
        self.columns.push((name, data_type));
    }
}
