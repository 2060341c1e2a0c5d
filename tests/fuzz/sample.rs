//! A valid input, the damage done to it, and the code that it is fed to.

use rowsmith::Result;
use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::Storage;

use crate::{Fixture, block_on};

type Feed = Box<dyn Fn(&[u8]) -> Result<()> + Send + Sync>;

pub(crate) struct Sample {
    /// Damage reaches only the first 64 KiB.
    sound: Vec<u8>,
    keeps_size: bool,
    feed: Feed,
}

impl Sample {
    pub(crate) fn bytes(
        sound: impl Into<Vec<u8>>,
        feed: impl Fn(&[u8]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { sound: sound.into(), keeps_size: false, feed: Box::new(feed) }
    }

    pub(crate) fn text(
        sound: &str,
        feed: impl Fn(&str) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::bytes(sound, move |input| feed(&String::from_utf8_lossy(input)))
    }

    /// The file of `fixture` that has `name` in its name. `read` gets the table with that damaged.
    pub(crate) fn file(
        fixture: &Fixture,
        name: &str,
        read: impl AsyncFn(ObjectStorage) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let file = fixture.find(name);
        let sound = fixture.content(&file).to_vec();
        let fixture = fixture.clone();
        let sample = Self::bytes(sound, move |input| {
            block_on(async {
                let storage = fixture.storage().await;
                storage.write(&file, input.to_vec().into()).await?;
                read(storage).await
            })
        });
        sample.keeping_size()
    }

    /// For an input whose size is recorded, so that another size would be refused at once.
    pub(crate) fn keeping_size(self) -> Self {
        Self { keeps_size: true, ..self }
    }

    /// Feeds the input after `changes`. Each four bytes are an action, a position and a value, so
    /// that a small change stays small in a large file.
    pub(crate) fn feed(&self, changes: &[u8]) -> Result<()> {
        let mut input = self.sound.clone();
        for &[action, high, low, value] in changes.as_chunks().0 {
            let at = usize::from(u16::from_be_bytes([high, low])) % input.len().max(1);
            let end = input.len().min(at + 1 + usize::from(action >> 5));
            match action % 4 {
                0 if !self.keeps_size => drop(input.drain(at..end)),
                1 if !self.keeps_size => drop(input.splice(at..at, vec![value; 3 * (end - at)])),
                _ => input[at..end].fill(value),
            }
        }
        (self.feed)(&input)
    }
}
