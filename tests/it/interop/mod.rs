//! Tables that Java or an earlier release wrote.

mod compatibility;
pub(crate) mod java;
