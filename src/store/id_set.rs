//! A hash set of ids whose keys are stored elsewhere. Unlike [`super::Interner`], it can remove
//! entries.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Each id is stored with its hash, so growing the set reads no key.
#[derive(Clone, Default)]
pub struct IdSet<I>(HashTable<(u32, I)>);

fn hashes(key: impl Hash) -> (u32, u64) {
    let short = FxBuildHasher.hash_one(key) as u32;
    (short, widened(short))
}

/// Repeats the hash in both halves, since hashbrown uses the lowest and the highest bits.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl<I: Copy + Eq> IdSet<I> {
    pub fn find(&self, key: impl Hash, has_key: impl Fn(I) -> bool) -> Option<I> {
        let (short, hash) = hashes(key);
        self.0.find(hash, |&(own, id)| own == short && has_key(id)).map(|&(_, id)| id)
    }

    pub fn insert(&mut self, key: impl Hash, id: I) {
        let (short, hash) = hashes(key);
        self.0.insert_unique(hash, (short, id), |&(short, _)| widened(short));
    }

    pub fn remove(&mut self, key: impl Hash, id: I) {
        _ = self.0.find_entry(hashes(key).1, |&(_, own)| own == id).map(|entry| entry.remove());
    }
}
