//! Describes a comparison of two versions.

use futures::future::BoxFuture;
use rowsmith_app::{Comparison, Handle};

use crate::{Expr, Result, Rows, Version};

/// The net change between two versions of a table. Await it to stream the rows that differ.
///
/// After its columns, each has [`CHANGE`](crate::CHANGE): `insert`, `delete`, or `update_before`
/// with `update_after` in the next row. Rows are matched by their id or primary key, and others are
/// compared whole.
#[derive(Clone)]
#[must_use = "a diff does nothing until it is awaited"]
pub struct Diff {
    handle: Handle,
    request: Comparison,
}

impl Diff {
    pub(crate) fn new(handle: Handle, start: Version) -> Self {
        Self { handle, request: Comparison { start, ..Comparison::default() } }
    }

    /// Ends at this version instead of the latest.
    pub fn to(mut self, end: impl Into<Version>) -> Self {
        self.request.end = end.into();
        self
    }

    /// Shows just these columns, and just the updates that change one. `_ROW_ID` may be among them.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps the rows that match this and every earlier filter, before or after their change.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.request.filter = self.request.filter.into_iter().chain([condition]).reduce(Expr::and);
        self
    }

    /// Matches rows by this key where they have no id, or have got another.
    pub fn on(mut self, key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.on = key.into_iter().map(Into::into).collect();
        self
    }

    /// Compares in the columns that the table has now, instead of those of the later version.
    pub fn latest_schema(mut self) -> Self {
        self.request.latest_schema = true;
        self
    }
}

impl IntoFuture for Diff {
    type Output = Result<Rows>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(
            async move { rowsmith_app::diff(&self.handle, &self.request).await.map(Rows::read) },
        )
    }
}
