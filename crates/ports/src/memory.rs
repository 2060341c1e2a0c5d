//! The memory of one operation: a pool that all its steps reserve from.
//!
//! A step may hold only so much that a multiple of it stays free. The first step therefore cannot
//! starve the later ones, however many follow, and steps that run side by side even out.
//!
//! Nothing here waits. A step that is refused makes smaller batches, flushes or spills, and what it
//! cannot work without it takes regardless. So no two steps can block each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What a step uses memory for, which decides how much of its pool it may take.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// Batches on their way from or to files: at most half of a pool.
    Streaming,
    /// The sort or hash table that decides the operation's speed: at most a third.
    Working,
    /// Rows that wait for a later step, and cost little on disk: at most an eighth.
    Waiting,
}

impl Claim {
    /// How many bytes a step leaves free for each that it holds.
    fn spare(self) -> usize {
        match self {
            Self::Streaming => 1,
            Self::Working => 2,
            Self::Waiting => 7,
        }
    }
}

/// An operation's pool, or one step's part of it. Clones count together.
#[doc(hidden)]
#[derive(Debug, Clone)]
pub struct Memory(Arc<Account>);

#[derive(Debug)]
struct Account {
    /// The pool that is charged too.
    parent: Option<Memory>,
    /// How many bytes it leaves free in its parent for each that it holds.
    spare: usize,
    limit: usize,
    used: AtomicUsize,
}

impl Memory {
    /// A pool of `limit` bytes.
    pub fn new(limit: u64) -> Self {
        Self::open(None, 0, usize::try_from(limit).unwrap_or(usize::MAX))
    }

    fn open(parent: Option<&Self>, spare: usize, limit: usize) -> Self {
        let used = AtomicUsize::new(0);
        Self(Arc::new(Account { parent: parent.cloned(), spare, limit, used }))
    }

    /// The account of one more step.
    #[must_use]
    pub fn step(&self, claim: Claim) -> Self {
        Self::open(Some(self), claim.spare(), self.limit() / (claim.spare() + 1))
    }

    /// A pool within this one, of at most `bytes`.
    #[must_use]
    pub fn part(&self, bytes: u64) -> Self {
        Self::open(Some(self), 0, usize::try_from(bytes).unwrap_or(usize::MAX).min(self.limit()))
    }

    /// The most that it may hold, which it gets only while no other step holds anything.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// How much it holds.
    pub fn used(&self) -> usize {
        self.0.used.load(Ordering::Relaxed)
    }

    /// How much more it may take now.
    pub fn free(&self) -> usize {
        let Account { parent, spare, limit, .. } = &*self.0;
        let used = self.used();
        let own = limit.saturating_sub(used);
        let Some(parent) = parent else { return own };
        // Each new byte leaves the parent, and asks for `spare` more to stay there.
        own.min(parent.free().saturating_sub(used.saturating_mul(*spare)) / (spare + 1))
    }

    /// Takes `bytes`, whether or not they are free.
    pub fn reserve(&self, bytes: usize) -> Reservation {
        let mut reservation = Reservation { memory: self.clone(), bytes: 0 };
        reservation.resize(bytes);
        reservation
    }

    /// Takes `bytes` if they are free.
    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        (bytes <= self.free()).then(|| self.reserve(bytes))
    }

    /// Takes as many of `bytes` as are free.
    pub fn reserve_up_to(&self, bytes: usize) -> Reservation {
        self.reserve(bytes.min(self.free()))
    }

    /// Its own account, and those of the pools that it is part of.
    fn accounts(&self) -> impl Iterator<Item = &Account> {
        std::iter::successors(Some(self), |memory| memory.0.parent.as_ref())
            .map(|memory| &*memory.0)
    }
}

/// Bytes that a step holds. Dropping it gives them back.
#[doc(hidden)]
#[derive(Debug)]
#[must_use]
pub struct Reservation {
    memory: Memory,
    bytes: usize,
}

impl Reservation {
    /// How many there are.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Makes them `bytes`, whether or not so many are free.
    pub fn resize(&mut self, bytes: usize) {
        for account in self.memory.accounts() {
            if bytes >= self.bytes {
                account.used.fetch_add(bytes - self.bytes, Ordering::Relaxed);
            } else {
                account.used.fetch_sub(self.bytes - bytes, Ordering::Relaxed);
            }
        }
        self.bytes = bytes;
    }

    /// Whether its step has all that it may have, or more, and so should let go of some.
    pub fn is_full(&self) -> bool {
        self.memory.free() == 0
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
