//! Feeds damaged input to the parsers that Rowsmith has of its own. None may panic, hang or ask
//! for much memory. The fuzzer and a quick seeded test both start here.
#![expect(clippy::unwrap_used, reason = "a broken fixture fails by panicking")]

mod fixture;

use std::collections::BTreeMap;
use std::sync::Arc;

use rowsmith::adapters::ObjectStorage;
use rowsmith::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use rowsmith::ports::{BinaryRow, Datum, Grant, Location, Storage};
use rowsmith::{BlobDescriptor, CommitMessage, DataType, Plan, Result, TypeKind};
use rowsmith_format::blob_collection::{Collection, CollectionEncoder};
use rowsmith_format::deletion::deleted_rows;
use tokio::runtime::{Builder, Runtime};

pub use self::fixture::Fixture;

const TYPE: &str = "ROW<a DECIMAL(38, 2) NOT NULL, `d e` MAP<CHAR(3), ARRAY<TIMESTAMP(9) \
    WITH LOCAL TIME ZONE>>, f VECTOR<FLOAT, 8>>";
const RULE: &str = r#"{"kind":"COMPOUND","function":"OR","children":[{"kind":"LEAF","transform":{"name":"CONCAT_WS","inputs":["-",{"index":0,"name":"a","type":"STRING"}]},"function":"IN","literals":["x"]},{"kind":"LEAF","transform":{"name":"FIELD_REF","fieldRef":{"index":1,"name":"b","type":"DATE"}},"function":"LESS_THAN","literals":[1]}]}"#;
const ROW_KINDS: [&str; 5] = ["STRING", "DECIMAL(38, 2)", "TIMESTAMP(9)", "BYTES", "INT"];

/// What is parsed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subject {
    BinaryRow,
    Type,
    Descriptor,
    Grant,
    Deletions,
    Btree,
    Blobs,
    BlobMap,
    Pages,
    Plan,
    Message,
}

/// One parser, with a valid input for it.
pub struct Parser {
    subject: Subject,
    sound: Vec<u8>,
    fixture: Fixture,
    plan: Plan,
    runtime: Runtime,
}

impl Parser {
    const ALL: [(&str, Subject); 11] = [
        ("binary-row", Subject::BinaryRow),
        ("type", Subject::Type),
        ("descriptor", Subject::Descriptor),
        ("grant", Subject::Grant),
        ("deletions", Subject::Deletions),
        ("btree", Subject::Btree),
        ("blobs", Subject::Blobs),
        ("blob-map", Subject::BlobMap),
        ("pages", Subject::Pages),
        ("plan", Subject::Plan),
        ("message", Subject::Message),
    ];

    /// All their names.
    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::ALL.into_iter().map(|(name, _)| name)
    }

    /// The parser of this name.
    pub fn named(name: &str) -> Option<Self> {
        let (_, subject) = Self::ALL.into_iter().find(|(known, _)| *known == name)?;
        let fixture = Fixture::of_version("1");
        let plan = Plan::from_json(&fixture.plan).unwrap();
        let runtime = Builder::new_current_thread().enable_time().build().unwrap();
        let parser = Self { subject, sound: Vec::new(), fixture, plan, runtime };
        Some(Self { sound: parser.sound_input(), ..parser })
    }

    /// The valid input after `changes`. Each four bytes are an action, a position and a value, so
    /// that a small change stays small in a large file. A file keeps its size, which is recorded.
    pub fn damaged(&self, changes: &[u8]) -> Vec<u8> {
        let (mut input, keeps_size) = (self.sound.clone(), self.file().is_some());
        for &[action, high, low, value] in changes.as_chunks().0 {
            let at = usize::from(u16::from_be_bytes([high, low])) % input.len().max(1);
            let end = input.len().min(at + 1 + usize::from(action >> 5));
            match action % 4 {
                0 if !keeps_size => drop(input.drain(at..end)),
                1 if !keeps_size => drop(input.splice(at..at, vec![value; 3 * (end - at)])),
                _ => input[at..end].fill(value),
            }
        }
        input
    }

    /// Parses `input`, and uses what that gives.
    pub fn feed(&self, input: &[u8]) -> Result<()> {
        let text = String::from_utf8_lossy(input).into_owned();
        match self.subject {
            Subject::BinaryRow => {
                let kinds = row_kinds();
                BinaryRow::from_stored(input.to_vec()).decode(&Vec::from_iter(&kinds)).map(drop)
            }
            Subject::Type => text.parse::<DataType>().map(|parsed| drop(parsed.to_string())),
            Subject::Descriptor => BlobDescriptor::stored(input).map(drop),
            Subject::Grant => {
                let as_mask = Grant::from_rules(&[], &[("a".to_owned(), text.clone())].into());
                Grant::from_rules(&[text], &BTreeMap::new()).or(as_mask).map(drop)
            }
            Subject::BlobMap => self.runtime.block_on(read_blob_map(input)),
            _ => self.runtime.block_on(Box::pin(self.use_table(input, &text))),
        }
    }

    async fn use_table(&self, input: &[u8], text: &str) -> Result<()> {
        let storage = self.fixture.storage().await;
        if let Some(file) = self.file() {
            storage.write(&file, input.to_vec().into()).await?;
        }
        let table = || Fixture::open(&storage);
        match self.subject {
            Subject::Deletions => deleted_rows(&storage, &self.plan.groups[0]).await.map(drop),
            Subject::Btree => {
                let scan = table().await?.scan().columns(["id"]);
                scan.filter_sql("id < 5 OR id IS NULL")?.await?.into_batches().await.map(drop)
            }
            Subject::Message => {
                let message = CommitMessage::from_json(text)?;
                let table = table().await?;
                table.write_builder().committer().commit(&[message]).await?;
                table.scan().await?.into_batches().await.map(drop)
            }
            _ => {
                let is_given = self.subject == Subject::Plan;
                let plan = if is_given { Plan::from_json(text)? } else { self.plan.clone() };
                let table = table().await?.with_plan(plan)?;
                let staged = table.write_builder().updater().await?.update(new_label()).await;
                table.scan().await?.into_batches().await.and(staged).map(drop)
            }
        }
    }

    fn file(&self) -> Option<Location> {
        let group = &self.plan.groups[0];
        match self.subject {
            Subject::Deletions => group.deletions.as_ref().map(|vector| vector.file.clone()),
            Subject::Btree => self.fixture.find("btree-"),
            Subject::Pages => self.fixture.find(&group.anchor.name),
            Subject::Blobs => self.fixture.find(&group.files().find(|f| f.is_dedicated())?.name),
            _ => None,
        }
    }

    fn sound_input(&self) -> Vec<u8> {
        match self.subject {
            Subject::BinaryRow => {
                let (kinds, zone) = (row_kinds(), rowsmith::ports::Zone::unknown());
                let texts = ["more than seven bytes", "1.5", "2026-03-01 12:00:00", "ab", "7"];
                let value = |(kind, text)| rowsmith_domain::text::parse(kind, text, &zone).unwrap();
                let values = Vec::from_iter(kinds.iter().zip(texts).map(value));
                BinaryRow::encode(&Vec::from_iter(&kinds), &values).unwrap().stored().to_vec()
            }
            Subject::Type => TYPE.into(),
            Subject::Descriptor => BlobDescriptor::new("file:/a", 4, Some(9)).to_bytes(),
            Subject::Grant => RULE.into(),
            Subject::BlobMap => blob_map(),
            Subject::Plan => self.fixture.plan.clone().into(),
            Subject::Message => self.fixture.message.clone().into(),
            _ => self.fixture.content(&self.file().unwrap()).to_vec(),
        }
    }
}

fn row_kinds() -> [TypeKind; 5] {
    ROW_KINDS.map(|name| name.parse::<DataType>().unwrap().kind)
}

fn blob_map() -> Vec<u8> {
    let keys = [Datum::Int(1), Datum::Int(-2)];
    let (mut encoder, start) = CollectionEncoder::map(&TypeKind::Int, &keys).unwrap();
    encoder.note(Some(3));
    encoder.note(None);
    [&start[..], &b"owl"[..], &encoder.finish().unwrap()[..]].concat()
}

async fn read_blob_map(input: &[u8]) -> Result<()> {
    let (storage, file) = (ObjectStorage::memory(), Location::new("/tmp/map.blob"));
    storage.write(&file, input.to_vec().into()).await?;
    Collection::read(&storage, &file, 0..input.len() as u64, Some(&TypeKind::Int)).await.map(drop)
}

fn new_label() -> RecordBatch {
    RecordBatch::try_from_iter([
        ("_ROW_ID", Arc::new(Int64Array::from(vec![9])) as ArrayRef),
        ("label", Arc::new(StringArray::from(vec!["owl"]))),
    ])
    .unwrap()
}
