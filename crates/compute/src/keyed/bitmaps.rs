//! The values of `rbm32` and `rbm64`.
//!
//! The first are in Roaring's portable format. The second are what Java's `Roaring64Bitmap` writes,
//! which is not portable: a radix tree of the values' high 48 bits, and then the containers of their
//! low 16 bits, to which the tree's leaves point. Numbers are little-endian.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;
use rowsmith_domain::{Error, Result};

// The kinds of nodes in the tree. All but a leaf are named for the most children that they hold.
const NODE_4: u8 = 0;
const NODE_16: u8 = 1;
const NODE_48: u8 = 2;
const NODE_256: u8 = 3;
const LEAF: u8 = 4;

// The kinds of containers.
const RUNS: u8 = 0;
const BITS: u8 = 1;
const ARRAY: u8 = 2;

/// The size of a container of kind [`BITS`].
const BITS_BYTES: usize = 8192;
/// What Java puts before an array of containers that may have unused slots.
const UNTRIMMED: u8 = 0xfe;

/// The high 48 bits of a value, from the highest byte down.
type High = [u8; 6];

pub(super) fn union_32(old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut union = read_32(old)? | read_32(new)?;
    union.optimize();
    let mut bytes = Vec::with_capacity(union.serialized_size());
    union.serialize_into(&mut bytes).map_err(Error::internal_from)?;
    Ok(bytes)
}

pub(super) fn union_64(old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut union = read_64(old)?;
    let new = read_64(new)?;
    for (high, slot) in &new.slots {
        union.add(*high, &new.containers[*slot]);
    }
    Ok(union.to_bytes())
}

pub(super) fn read_32(bytes: &[u8]) -> Result<RoaringBitmap> {
    RoaringBitmap::deserialize_from(bytes).map_err(|error| {
        Error::invalid("`rbm32` needs a serialized 32-bit Roaring bitmap").with_source(error)
    })
}

pub(super) fn read_64(bytes: &[u8]) -> Result<Bitmap64> {
    Input(bytes).bitmap().ok_or_else(|| {
        Error::invalid("`rbm64` needs a bitmap as Java's `Roaring64Bitmap` writes it")
    })
}

#[derive(Default)]
pub(super) struct Bitmap64 {
    /// The position in `containers` of the values that start with each key.
    slots: BTreeMap<High, usize>,
    /// The low 16 bits of values, in the order in which their keys were added.
    containers: Vec<RoaringBitmap>,
}

impl Bitmap64 {
    fn add(&mut self, high: High, lows: &RoaringBitmap) {
        let slot = *self.slots.entry(high).or_insert(self.containers.len());
        if slot == self.containers.len() {
            self.containers.push(RoaringBitmap::new());
        }
        self.containers[slot] |= lows;
    }

    fn to_bytes(&self) -> Vec<u8> {
        let count = self.containers.len();
        if count == 0 {
            return vec![0];
        }
        let mut out = vec![1];
        put(&mut out, count, 8);
        write_tree(&mut out, &Vec::from_iter(self.slots.clone()), 0);

        // Java writes its one array of containers whole, and grows it by half when it is full.
        let mut capacity = 1;
        while capacity < count {
            capacity += (capacity / 2).max(1);
        }
        put(&mut out, 1, 4);
        out.push(UNTRIMMED);
        put(&mut out, capacity, 4);
        for lows in &self.containers {
            out.push(1);
            write_container(&mut out, lows);
        }
        out.resize(out.len() + capacity - count, 0);
        put(&mut out, count, 8);
        // The array and the slot that were filled last.
        put(&mut out, 0, 4);
        put(&mut out, count - 1, 4);
        out
    }
}

/// Appends the low `width` bytes of `number`.
fn put(out: &mut Vec<u8>, number: usize, width: usize) {
    out.extend(&(number as u64).to_le_bytes()[..width]);
}

/// Appends the tree of the sorted `leaves`, whose keys agree in their first `depth` bytes.
fn write_tree(out: &mut Vec<u8>, leaves: &[(High, usize)], depth: usize) {
    let (first, slot) = leaves[0];
    let (last, _) = leaves[leaves.len() - 1];
    let Some(fork) = (depth..first.len()).find(|byte| first[*byte] != last[*byte]) else {
        // A leaf has no children and no prefix.
        out.extend([LEAF, 0, 0, 0]);
        out.extend(first);
        put(out, slot, 8);
        return;
    };
    let children = Vec::from_iter(leaves.chunk_by(|(a, _), (b, _)| a[fork] == b[fork]));
    let labels = Vec::from_iter(children.iter().map(|leaves| leaves[0].0[fork]));
    let (kind, body) = node_body(labels);
    out.push(kind);
    put(out, children.len(), 2);
    put(out, fork - depth, 1);
    out.extend(&first[depth..fork]);
    out.extend(body);
    for leaves in children {
        write_tree(out, leaves, fork + 1);
    }
}

/// The kind of the node whose children have these sorted `labels`, and how it lists them.
fn node_body(mut labels: Vec<u8>) -> (u8, Vec<u8>) {
    let kind = match labels.len() {
        ..=4 => {
            labels.resize(4, 0);
            NODE_4
        }
        5..=16 => {
            labels.resize(16, 0);
            NODE_16
        }
        17..=48 => {
            let mut child_of = vec![0xff; 256];
            for (label, child) in labels.iter().zip(0..) {
                child_of[usize::from(*label)] = child;
            }
            labels = child_of;
            NODE_48
        }
        _ => return (NODE_256, bits(labels.into_iter().map(usize::from), 32)),
    };
    // Java packs these bytes into words from the highest byte down.
    labels.chunks_mut(8).for_each(<[u8]>::reverse);
    (kind, labels)
}

/// So many `bytes`, with the bits at `positions` set.
fn bits(positions: impl Iterator<Item = usize>, bytes: usize) -> Vec<u8> {
    let mut bits = vec![0; bytes];
    for position in positions {
        bits[position / 8] |= 1 << (position % 8);
    }
    bits
}

/// Appends `lows` as the kind of container that is the smallest.
fn write_container(out: &mut Vec<u8>, lows: &RoaringBitmap) {
    let lows = Vec::from_iter(lows.iter().map(|low| low as usize));
    let runs = Vec::from_iter(lows.chunk_by(|a, b| a + 1 == *b));
    let array_bytes = 2 * lows.len();
    let kind = if 2 + 4 * runs.len() < array_bytes.min(BITS_BYTES) {
        RUNS
    } else if array_bytes > BITS_BYTES {
        BITS
    } else {
        ARRAY
    };
    out.push(kind);
    put(out, lows.len(), 4);
    match kind {
        RUNS => {
            put(out, runs.len(), 2);
            for run in runs {
                put(out, run[0], 2);
                put(out, run.len() - 1, 2);
            }
        }
        BITS => out.extend(bits(lows.iter().copied(), BITS_BYTES)),
        _ => lows.iter().for_each(|low| put(out, *low, 2)),
    }
}

/// What is left to read of a 64-bit bitmap. Each method gives `None` where it is malformed.
struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn bitmap(&mut self) -> Option<Bitmap64> {
        let mut bitmap = Bitmap64::default();
        match self.take()? {
            [0] => return self.0.is_empty().then_some(bitmap),
            [1] => {}
            _ => return None,
        }
        let _key_count: [u8; 8] = self.take()?;
        let leaves = self.leaves()?;
        let containers = self.containers()?;
        let _counters: [u8; 16] = self.take()?;
        for (address, high) in leaves {
            bitmap.add(high, containers.get(&address)?);
        }
        Some(bitmap)
    }

    /// The key of each leaf, by the address of its container.
    fn leaves(&mut self) -> Option<BTreeMap<u64, High>> {
        let mut leaves = BTreeMap::new();
        let mut unread = 1_u64;
        while unread > 0 {
            unread -= 1;
            let [kind] = self.take()?;
            let children = u16::from_le_bytes(self.take()?);
            let [prefix] = self.take()?;
            self.skip(prefix.into())?;
            if kind == LEAF {
                let high = self.take()?;
                if leaves.insert(u64::from_le_bytes(self.take()?), high).is_some() {
                    return None;
                }
                continue;
            }
            self.skip(match kind {
                NODE_4 => 4,
                NODE_16 => 16,
                NODE_48 => 256,
                NODE_256 => 32,
                _ => return None,
            })?;
            unread += u64::from(children);
        }
        Some(leaves)
    }

    /// The containers by their address: the number of their array, and then that of their slot.
    fn containers(&mut self) -> Option<BTreeMap<u64, RoaringBitmap>> {
        let mut containers = BTreeMap::new();
        for array in 0..u32::from_le_bytes(self.take()?) {
            let [_is_trimmed] = self.take()?;
            for slot in 0..u32::from_le_bytes(self.take()?) {
                let address = (u64::from(array) << 32) | u64::from(slot);
                match self.take()? {
                    [0] => {}
                    [1] => drop(containers.insert(address, self.container()?)),
                    _ => return None,
                }
            }
        }
        Some(containers)
    }

    fn container(&mut self) -> Option<RoaringBitmap> {
        let [kind] = self.take()?;
        let count = u32::from_le_bytes(self.take()?);
        let mut lows = RoaringBitmap::new();
        match kind {
            RUNS => {
                for _ in 0..u16::from_le_bytes(self.take()?) {
                    let first = u16::from_le_bytes(self.take()?);
                    let last = first.checked_add(u16::from_le_bytes(self.take()?))?;
                    lows.insert_range(u32::from(first)..=u32::from(last));
                }
            }
            BITS => lows = RoaringBitmap::from_lsb0_bytes(0, self.skip(BITS_BYTES)?),
            ARRAY => {
                for _ in 0..count {
                    lows.insert(u16::from_le_bytes(self.take()?).into());
                }
            }
            _ => return None,
        }
        Some(lows)
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.skip(N)?.try_into().ok()
    }

    fn skip(&mut self, count: usize) -> Option<&[u8]> {
        let (skipped, rest) = self.0.split_at_checked(count)?;
        self.0 = rest;
        Some(skipped)
    }
}
