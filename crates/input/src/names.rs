//! Matches the names in a file with the table's columns.

use std::collections::{BTreeSet, HashMap};

use rowsmith_domain::expr::Expr;
use rowsmith_domain::merge::Key;
use rowsmith_domain::schema::find_column;
use rowsmith_domain::types::{DataType, Field, ROW_ID};
use rowsmith_domain::{Error, Result};

use crate::files::Settings;
use crate::remedy::{Remedy, Wording};

/// The most columns in a file. It stops JSON Lines whose keys are really data.
pub(crate) const MAX_COLUMNS: usize = 10_000;

/// What the rows are for.
#[derive(Debug, Clone)]
pub enum Purpose {
    /// A new table, whose columns are inferred.
    Create,
    /// New rows.
    Append,
    /// New rows with further columns, whose types are inferred.
    WiderAppend,
    /// Setting columns in the rows that `_ROW_ID` names.
    Update,
    /// Setting columns in the rows that have the same key.
    Upsert,
    /// An upsert whose rows have further columns, whose types are inferred.
    WiderUpsert,
    /// The source of a merge on these keys. The types of columns that the table lacks are inferred.
    Merge(Vec<Key>),
    /// Row ids, with any other column ignored.
    DeleteIds,
    /// Values by which rows are found.
    DeleteKeys,
}

impl Purpose {
    /// Whether all rows are new, so that a null in place of a missing value erases nothing.
    pub(crate) fn only_adds_rows(&self) -> bool {
        matches!(self, Self::Create | Self::Append | Self::WiderAppend)
    }

    /// Whether each line of JSON must have every key that another has. In a merge's source, a line
    /// that only deletes needs just its key.
    pub(crate) fn needs_every_key(&self) -> bool {
        matches!(self, Self::Update | Self::Upsert | Self::WiderUpsert | Self::DeleteKeys)
    }
}

/// The table's columns: those it has, or those that the files so far would give it.
pub(crate) struct Names {
    /// Each has no type while that is still to be inferred.
    columns: Vec<(String, Option<DataType>)>,
    by_name: HashMap<String, usize>,
    by_loose_name: HashMap<String, Vec<usize>>,
    purpose: Purpose,
    /// Whether `columns` are keys that every file must have, and any other column is ignored.
    are_keys: bool,
    /// The names that were left out because the table lacks them, if that is asked for.
    surplus: Option<BTreeSet<String>>,
    steering: Option<Vec<Expr>>,
    given_types: Vec<(String, DataType)>,
    wording: Wording,
}

/// A name without the differences that typing brings.
fn loose(name: &str) -> String {
    name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

impl Names {
    pub(crate) fn new(purpose: Purpose, table: Vec<Field>, settings: &Settings) -> Result<Self> {
        let has_named_keys = matches!(purpose, Purpose::DeleteKeys) && !settings.keys.is_empty();
        let known = match &purpose {
            Purpose::Update => [vec![Field::row_id()], table].concat(),
            Purpose::Merge(keys) => source_columns(table, keys),
            Purpose::DeleteIds => vec![Field::row_id()],
            _ if has_named_keys => {
                let key = |name: &String| Ok(table[find_column(&table, name.trim())?].clone());
                settings.keys.iter().map(key).collect::<Result<_>>()?
            }
            _ => table,
        };
        if settings.ignores_surplus && matches!(purpose, Purpose::DeleteKeys) && !has_named_keys {
            return Err(Error::invalid(
                "every column of these files is a key, so leaving one out would delete more rows",
            ));
        }
        let mut names = Self {
            columns: Vec::new(),
            by_name: HashMap::new(),
            by_loose_name: HashMap::new(),
            are_keys: has_named_keys || matches!(purpose, Purpose::DeleteIds),
            purpose,
            surplus: settings.ignores_surplus.then(BTreeSet::new),
            steering: settings.steering.clone(),
            given_types: settings.types.clone(),
            wording: settings.wording,
        };
        known.into_iter().for_each(|column| names.add(column.name, Some(column.data_type)));
        for (name, given) in &settings.types {
            if let Some(known) = names.find(name).and_then(|column| names.data_type(column))
                && known.kind != given.kind
            {
                return Err(Error::invalid(format!(
                    "{} is for a new table or column, and the table has `{name}` as {known}",
                    names.type_setting(name, given)
                )));
            }
        }
        Ok(names)
    }

    pub(crate) fn purpose(&self) -> &Purpose {
        &self.purpose
    }

    pub(crate) fn columns(&self) -> &[(String, Option<DataType>)] {
        &self.columns
    }

    pub(crate) fn takes_new_columns(&self) -> bool {
        matches!(
            self.purpose,
            Purpose::Create | Purpose::WiderAppend | Purpose::WiderUpsert | Purpose::Merge(_)
        )
    }

    /// Whether `name`, which the table lacks, is a column that the user wants left out of a feed.
    fn is_surplus_of_feed(&self, name: &str) -> bool {
        let is_unused = |all: &Vec<Expr>| !all.iter().any(|each| each.mentions(name.trim()));
        self.surplus.is_some() && self.steering.as_ref().is_some_and(is_unused)
    }

    /// The column that `name` means: the one spelled so, or the only one spelled much like it.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        let similar =
            || self.by_loose_name.get(&loose(name)).filter(|all| all.len() == 1).map(|all| all[0]);
        self.by_name.get(name).or(self.by_name.get(name.trim())).copied().or_else(similar)
    }

    /// Whether the table has the column `name`, or the user gave it a type.
    pub(crate) fn is_wanted(&self, name: &str) -> bool {
        self.find(name).is_some() || self.given_type(name).is_some()
    }

    /// The column for a file's next `name`, after those in `targets`. `None` means to ignore it.
    pub(crate) fn resolve(
        &mut self,
        name: &str,
        targets: &[Option<usize>],
    ) -> Result<Option<usize>> {
        if targets.len() >= MAX_COLUMNS {
            return Err(Error::invalid(format!("there are more than {MAX_COLUMNS} columns")));
        }
        // A new table may have both `x` and `X`, if one file has both.
        let may_be_twin =
            matches!(self.purpose, Purpose::Create) && !self.by_name.contains_key(name.trim());
        match self.find(name) {
            Some(column) if !targets.contains(&Some(column)) => Ok(Some(column)),
            Some(column) if !may_be_twin => {
                Err(Error::invalid(format!("column `{}` appears twice", self.columns[column].0)))
            }
            None if self.are_keys => Ok(None),
            None if !self.takes_new_columns() || self.is_surplus_of_feed(name) => {
                if let Some(surplus) = &mut self.surplus {
                    surplus.insert(name.to_owned());
                    return Ok(None);
                }
                Err(self.unknown(name))
            }
            _ => {
                self.add(name.trim().to_owned(), self.given_type(name).cloned());
                Ok(Some(self.columns.len() - 1))
            }
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let known = self.columns.iter().map(|(name, _)| name.as_str());
        let error = Error::unknown_column(name, known).within("the table");
        // Leaving out a column of a key would delete more rows.
        if matches!(self.purpose, Purpose::DeleteKeys) {
            return error;
        }
        let remedy = self.wording.of(Remedy::IgnoreSurplus);
        Error::invalid(format!("{error}; {remedy} leaves such columns out"))
    }

    /// Refuses a file whose columns, `held`, lack those that the purpose finds rows by.
    pub(crate) fn require_keys(&self, held: &[usize]) -> Result<()> {
        let lacks = |name: &str| self.find(name).is_none_or(|column| !held.contains(&column));
        let by_key = match self.purpose {
            Purpose::Update => Some(Remedy::UpsertByKey),
            Purpose::DeleteIds => Some(Remedy::DeleteByKey),
            _ => None,
        };
        if let Some(by_key) = by_key
            && lacks(ROW_ID)
        {
            return Err(Error::invalid(format!(
                "it has no column `{ROW_ID}`; {} shows the ids, and {} finds rows by a key instead",
                self.wording.of(Remedy::ScanRowIds),
                self.wording.of(by_key)
            )));
        }
        if self.are_keys
            && let Some((key, _)) = self.columns.iter().find(|(name, _)| lacks(name))
        {
            return Err(Error::invalid(format!(
                "it has no column `{key}`, which is part of the key"
            )));
        }
        Ok(())
    }

    /// What to tell of the columns that were left out.
    pub(crate) fn note_on_surplus(&self) -> Option<String> {
        let names = Vec::from_iter(self.surplus.as_ref()?.iter().map(String::as_str)).join("`, `");
        (!names.is_empty())
            .then(|| format!("left out, since the table has no such column: `{names}`"))
    }

    /// The type of `column`, unless it is still to be inferred.
    pub(crate) fn data_type(&self, column: usize) -> Option<&DataType> {
        self.columns[column].1.as_ref()
    }

    /// Gives `column` a type, unless it has one.
    pub(crate) fn suggest(
        &mut self,
        column: usize,
        data_type: impl FnOnce() -> Result<DataType>,
    ) -> Result<()> {
        if self.columns[column].1.is_none() {
            self.columns[column].1 = Some(data_type()?);
        }
        Ok(())
    }

    /// Refuses a given type whose column is in no file.
    pub(crate) fn check_types_are_used(&self) -> Result<()> {
        match self.given_types.iter().find(|(name, _)| self.find(name).is_none()) {
            Some((name, of)) => Err(Error::invalid(format!(
                "{} names `{name}`, which is no column of the input",
                self.type_setting(name, of)
            ))),
            None => Ok(()),
        }
    }

    fn given_type(&self, name: &str) -> Option<&DataType> {
        self.given_types.iter().find(|(given, _)| loose(given) == loose(name)).map(|(_, of)| of)
    }

    fn type_setting(&self, column: &str, of: &DataType) -> String {
        self.wording.of(Remedy::Type { column, of: &of.to_string() })
    }

    fn add(&mut self, name: String, data_type: Option<DataType>) {
        self.by_name.insert(name.clone(), self.columns.len());
        self.by_loose_name.entry(loose(&name)).or_default().push(self.columns.len());
        self.columns.push((name, data_type));
    }
}

/// The columns whose types a merge's source takes from the table.
fn source_columns(table: Vec<Field>, keys: &[Key]) -> Vec<Field> {
    // All may be null: a row that only deletes has no values for the other columns.
    let nullable = |name: &str, like: &Field| Field::new(name, like.kind().clone());
    let mut known = Vec::from_iter(table.iter().map(|column| nullable(&column.name, column)));
    // A key is read as its column in the table is, whatever the file calls it.
    for key in keys.iter().filter(|key| key.source != key.target) {
        let target = table.iter().find(|column| column.name == key.target);
        known.retain(|other| other.name != key.source);
        known.push(nullable(&key.source, target.unwrap_or(&Field::row_id())));
    }
    known
}
