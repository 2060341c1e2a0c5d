//! Tables that Java or an earlier release wrote, and what Java makes of ours.

mod altered_types;
mod codecs;
mod compatibility;
pub(crate) mod java;
mod options;
mod orc_values;
mod partition_names;
mod twins;
