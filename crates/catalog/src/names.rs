//! What a `$` in a table's name means. Agrees with Java's `Identifier`.

use rowsmith_domain::location::MAIN_BRANCH;
use rowsmith_domain::{Error, Result};

/// Stands between the names of a table and its branch.
pub(crate) const BRANCH_MARK: &str = "$branch_";

/// A branch of a table.
pub(crate) struct TableName<'a> {
    pub(crate) table: &'a str,
    pub(crate) branch: &'a str,
}

impl<'a> TableName<'a> {
    /// Reads `t` or `t$branch_b`. Any other `$` names a system table, such as `t$files`.
    pub(crate) fn parse(name: &'a str) -> Result<Self> {
        let (table, branch) = name.split_once(BRANCH_MARK).unwrap_or((name, MAIN_BRANCH));
        if table.contains('$') || branch.contains('$') {
            return Err(Error::unsupported(format!(
                "`{name}` names a system table, which is read through its own table; the name of a table or branch cannot hold a `$`"
            )));
        }
        Ok(Self { table, branch })
    }
}

/// Refuses to drop or rename `name` unless it names a whole table.
pub(crate) fn check_droppable(name: &str) -> Result<()> {
    if TableName::parse(name)?.table != name {
        return Err(Error::unsupported(format!(
            "`{name}` names a branch, which cannot be dropped or renamed"
        )));
    }
    Ok(())
}
