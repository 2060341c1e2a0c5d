//! Which partitions an overwrite replaces.

use std::collections::{BTreeMap, HashSet};

use super::CommitMessage;
use crate::binary_row::BinaryRow;
use crate::datum::Datum;
use crate::expr::Literal;
use crate::options::Settings;
use crate::partition::Partitioning;
use crate::schema::find_column;
use crate::zone::Zone;
use crate::{Error, Result, text};

/// Values of some or all partition columns. Without any, it stands for every partition.
pub type PartitionSpec = BTreeMap<String, Literal>;

/// What an overwrite replaces.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Overwrite {
    /// Paimon's rule: the partitions that the new rows fall in, or the whole table if it has no
    /// partitions or sets `dynamic-partition-overwrite` to false.
    Auto,
    /// The same, but where that rule says the whole table, only the partitions that match this.
    /// It is what an overwrite with a static partition means in Java and PyPaimon.
    AutoWithin(PartitionSpec),
    /// The whole table.
    Table,
    /// The partitions that match any of these. A new row outside them is an error.
    Partitions(Vec<PartitionSpec>),
}

/// An [`Overwrite`] bound to a table and to the new rows.
#[derive(Debug, Clone)]
pub enum Replaced {
    /// These very partitions.
    Exactly(HashSet<BinaryRow>),
    /// Those that have one of these sets of values, by position in the partition.
    Matching(Vec<Vec<(usize, Datum)>>),
}

impl Overwrite {
    /// What is replaced when `messages` are committed, or `None` if nothing can be.
    #[doc(hidden)]
    pub fn bind(
        &self,
        messages: &[CommitMessage],
        partitioning: &Partitioning,
        settings: &Settings,
        zone: &Zone,
    ) -> Result<Option<Replaced>> {
        let specs = match self {
            Self::Auto | Self::AutoWithin(_)
                if settings.dynamic_overwrite && !partitioning.columns().is_empty() =>
            {
                let touched = messages.iter().map(|message| message.partition.clone()).collect();
                return Ok((!messages.is_empty()).then_some(Replaced::Exactly(touched)));
            }
            Self::AutoWithin(spec) => &vec![spec.clone()],
            Self::Auto | Self::Table => &vec![PartitionSpec::new()],
            Self::Partitions(specs) if specs.is_empty() => {
                return Err(Error::invalid("the list of partitions to replace is empty"));
            }
            Self::Partitions(specs) => specs,
        };
        let bound = specs.iter().map(|spec| bind_spec(spec, partitioning, settings, zone));
        let replaced = Replaced::of_specs(bound.collect::<Result<_>>()?, partitioning)?;
        for message in messages {
            if !replaced.contains(&message.partition, partitioning)? {
                return Err(Error::invalid(format!(
                    "the input has rows for partition {}, which is not being overwritten",
                    partitioning.describe(&message.partition)?
                )));
            }
        }
        Ok(Some(replaced))
    }
}

impl Replaced {
    /// A list of whole partitions becomes a set, since every file is looked up in it.
    fn of_specs(mut specs: Vec<Vec<(usize, Datum)>>, partitioning: &Partitioning) -> Result<Self> {
        let kinds = partitioning.kinds();
        // Equal floats can have different bytes.
        let are_whole = specs.iter().all(|spec| spec.len() == kinds.len())
            && !kinds.iter().any(|kind| kind.is_float());
        if specs.len() == 1 || !are_whole {
            return Ok(Self::Matching(specs));
        }
        let mut partitions = HashSet::new();
        for spec in &mut specs {
            spec.sort_by_key(|(at, _)| *at);
            let values = Vec::from_iter(spec.drain(..).map(|(_, value)| value));
            partitions.insert(BinaryRow::encode(&kinds, &values)?);
        }
        Ok(Self::Exactly(partitions))
    }

    /// Whether `partition` is replaced.
    pub fn contains(&self, partition: &BinaryRow, partitioning: &Partitioning) -> Result<bool> {
        Ok(match self {
            // PyPaimon encodes some values otherwise than Java and we do.
            Self::Exactly(partitions) => partitions.contains(&partitioning.canonical(partition)?),
            Self::Matching(specs) => {
                let values = partitioning.values(partition)?;

                specs.iter().any(|spec| spec.iter().all(|(at, value)| values[*at].is_same(value)))
            }
        })
    }
}

fn bind_spec(
    spec: &PartitionSpec,
    partitioning: &Partitioning,
    settings: &Settings,
    zone: &Zone,
) -> Result<Vec<(usize, Datum)>> {
    let bind = |(name, literal): (&String, &Literal)| {
        let index = find_column(partitioning.columns(), name)
            .map_err(|_| Error::invalid(format!("`{name}` is not a partition column")))?;
        let parse = |text: &str| text::parse(partitioning.columns()[index].kind(), text, zone);
        let value = match literal {
            Literal::Null => Ok(Datum::Null),
            Literal::Text(text) if *text == settings.default_partition_name => Ok(Datum::Null),
            Literal::Text(text) | Literal::Number(text) => parse(text),
            Literal::Bool(truth) => parse(&truth.to_string()),
            Literal::Bytes(_) => Err(Error::invalid("bytes cannot name a partition")),
        };
        Ok((index, value.map_err(|error| error.within(format!("partition `{name}`")))?))
    };
    spec.iter().map(bind).collect()
}
