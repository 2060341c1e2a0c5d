//! Tables that Java or an earlier release wrote, and what Java makes of ours.

mod altered_types;
mod codecs;
mod compatibility;
mod iceberg;
pub(crate) mod java;
mod options;
mod orc_values;
mod partition_names;
mod shredded_variants;
mod twins;
