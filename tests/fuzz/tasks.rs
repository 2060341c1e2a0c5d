//! What one process hands to another, and what a job keeps for its next run.

use rowsmith::{CommitMessage, Error, Index, IndexShard, Plan, Result, RowRange, Split};
use rowsmith_domain::job::JobProgress;
use rowsmith_format::saved::{SavedName, SavedValues};

use crate::files::{pets, pets_with, update_and_scan};
use crate::{Fixture, Sample, block_on};

pub(crate) fn plan() -> Vec<Sample> {
    let fixture = Fixture::of_version("1");
    let sound = fixture.plan.clone();
    vec![Sample::text(&sound, move |text| {
        let plan = Plan::from_json(text)?;
        block_on(async { update_and_scan(&fixture.storage().await, plan).await })
    })]
}

pub(crate) fn message() -> Vec<Sample> {
    Vec::from(["1", "2"].map(message_of_version))
}

fn message_of_version(version: &str) -> Sample {
    let fixture = Fixture::of_version(version);
    let sound = fixture.message.clone();
    Sample::text(&sound, move |text| {
        let message = CommitMessage::from_json(text)?;
        block_on(async {
            let table = Fixture::open(&fixture.storage().await).await?;
            table.write_builder().committer().commit(&[message]).await?;
            table.scan().await?.into_batches().await.map(drop)
        })
    })
}

pub(crate) fn split() -> Vec<Sample> {
    let fixture = Fixture::of_version("2");
    let split = Sample::text(include_str!("../fixtures/2/split.json"), move |text| {
        let split = Split::from_json(text)?;
        block_on(async {
            let table = Fixture::open(&fixture.storage().await).await?;
            table.read_splits(&[split]).await?.into_batches().await.map(drop)
        })
    });
    let shard = shard().to_json().unwrap();
    vec![split, Sample::text(&shard, |text| IndexShard::from_json(text).map(drop))]
}

/// The task of building a small index.
pub(crate) fn shard() -> IndexShard {
    let options = [("row-tracking.enabled", "true"), ("data-evolution.enabled", "true")];
    let fixture = Fixture::written(pets_with(&options), pets());
    block_on(async {
        let table = Fixture::open(&fixture.storage().await).await.unwrap();
        table.plan_index(Index::on("id")).await.unwrap().remove(0)
    })
}

pub(crate) fn job() -> Vec<Sample> {
    let with_progress = Fixture::of_version("1");
    let progress = with_progress.content(&with_progress.find("job-")).to_vec();
    let with_values = Fixture::of_version("3");
    let file = with_values.find(".values");
    let (values, _checksum) = with_values.content(&file).split_last_chunk::<4>().unwrap();
    vec![
        Sample::bytes(progress, read_progress),
        Sample::bytes(values, read_saved_values),
        Sample::text(file.name(), |text| {
            SavedName::parse(text).map(drop).ok_or_else(|| Error::invalid("it is no such name"))
        }),
    ]
}

fn read_progress(input: &[u8]) -> Result<()> {
    let stored = JobProgress::from_json(input)?;
    let mut all = JobProgress::new(&stored.name, stored.columns.clone())?;
    all.absorb(&stored)?;
    drop(all.done.positions_in(RowRange { first: 0, count: 40 }));
    all.to_json().map(drop)
}

/// `input` lacks the checksum, and is given the right one.
fn read_saved_values(input: &[u8]) -> Result<()> {
    let content = [input, &crc32fast::hash(input).to_le_bytes()[..]].concat();
    SavedValues::decode(&content.into())?.batch(0).map(drop)
}
