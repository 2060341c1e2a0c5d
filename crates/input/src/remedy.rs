//! What a message asks the user to do. Each front spells it in its own terms.

use crate::files::{DateOrder, DecimalMark};

/// A setting or a call that a message names.
#[derive(Debug, Clone, Copy)]
pub enum Remedy<'a> {
    /// Naming the encoding.
    Encoding,
    /// Naming a workbook's sheet.
    Sheet,
    /// Giving the delimiter.
    Delimiter,
    /// Turning quoting on or off.
    Quoting(bool),
    /// Giving the header's line.
    HeaderLine,
    /// Leaving out this many lines at the end.
    FooterLines(usize),
    /// Reading this text as null.
    Null(&'a str),
    /// Reading dates in this order.
    DateOrder(DateOrder),
    /// Reading numbers with this mark.
    Decimal(DecimalMark),
    /// Giving a column a type.
    Type {
        /// The column's name.
        column: &'a str,
        /// The type, as SQL spells it.
        of: &'a str,
    },
    /// Taking no columns from the names of folders.
    NoFolderColumns,
    /// Leaving out the columns that the table lacks.
    IgnoreSurplus,
    /// Reading the table's row ids.
    ScanRowIds,
    /// Finding the rows to update by a key.
    UpsertByKey,
    /// Finding the rows to delete by a key.
    DeleteByKey,
}

/// How the caller's front spells remedies.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Wording(pub(crate) fn(Remedy<'_>) -> String);

impl Wording {
    pub(crate) fn of(self, remedy: Remedy<'_>) -> String {
        self.0(remedy)
    }

    pub(crate) fn either(self, remedies: [Remedy<'_>; 2]) -> String {
        remedies.map(self.0).join(" or ")
    }
}

impl Default for Wording {
    fn default() -> Self {
        Self(in_rust)
    }
}

fn in_rust(remedy: Remedy<'_>) -> String {
    match remedy {
        Remedy::Encoding => "`Files::encoding`".to_owned(),
        Remedy::Sheet => "`Files::sheet`".to_owned(),
        Remedy::Delimiter => "`Files::delimiter`".to_owned(),
        Remedy::Quoting(is_on) => format!("`Files::quoting({is_on})`"),
        Remedy::HeaderLine => "`Files::header_line`".to_owned(),
        Remedy::FooterLines(lines) => format!("`Files::footer_lines({lines})`"),
        Remedy::Null(text) => format!("`Files::null({text:?})`"),
        Remedy::DateOrder(order) => format!("`Files::date_order(DateOrder::{order:?})`"),
        Remedy::Decimal(mark) => format!("`Files::decimal(DecimalMark::{mark:?})`"),
        Remedy::Type { column, of } => format!("`Files::column_type({column:?}, …)` with {of}"),
        Remedy::NoFolderColumns => "`Files::folder_columns(false)`".to_owned(),
        Remedy::IgnoreSurplus => "`Files::ignore_surplus(true)`".to_owned(),
        Remedy::ScanRowIds => "a scan of that column".to_owned(),
        Remedy::UpsertByKey => "`Table::update_by_key`".to_owned(),
        Remedy::DeleteByKey => "`Table::delete_keys`".to_owned(),
    }
}
