//! Ways to keep a second core busy. Each gives the result that one thread would have given.
//!
//! The threads are scoped and belong to no pool, so work may wait for a lazy value that other work
//! is computing.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread::{self, ScopedJoinHandle};

/// With fewer items, a thread costs more than it saves.
const LEAST_SHARED: usize = 4096;
/// How many batches a stage of a pipeline may be ahead of the next.
const LEAD: usize = 4;

pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), result_of(second))
    })
}

/// What `work` makes of each half of the indices below `len`.
pub fn halves<R: Send>(len: usize, work: impl Fn(std::ops::Range<usize>) -> R + Sync) -> [R; 2] {
    let (first, second) = (|| work(0..len / 2), || work(len / 2..len));
    if len < LEAST_SHARED { [first(), second()] } else { join(first, second).into() }
}

/// An unstable sort.
pub fn sort_by<T: Send>(items: &mut [T], order: impl Fn(&T, &T) -> std::cmp::Ordering + Sync) {
    if items.len() < LEAST_SHARED {
        return items.sort_unstable_by(order);
    }
    let (low, _, high) = items.select_nth_unstable_by(items.len() / 2, &order);
    join(|| low.sort_unstable_by(&order), || high.sort_unstable_by(&order));
}

/// Hands a full batch on, and leaves a used one in its place.
pub type Pass<'a, B> = &'a mut (dyn FnMut(&mut B) + Send);

/// The batches that reach a stage of a pipeline.
pub struct Feed<B> {
    full: Receiver<B>,
    used: Sender<B>,
}

impl<B> Feed<B> {
    /// Visits them in the order in which they were passed.
    pub fn for_each(self, mut visit: impl FnMut(&mut B)) {
        for mut batch in self.full {
            visit(&mut batch);
            let _ = self.used.send(batch);
        }
    }
}

/// Runs `consume` on a thread of its own. A stage should create the state that it writes often,
/// since neighbouring variables of two threads would share a cache line.
pub fn pipeline<B: Default + Send, P, C: Send>(
    produce: impl FnOnce(Pass<B>) -> P,
    consume: impl FnOnce(Feed<B>) -> C + Send,
) -> (P, C) {
    let ((to_consumer, full), (used, from_consumer)) = (sync_channel(LEAD), channel());
    // A channel is closed only if the other side has finished or panicked, which `join` tells.
    let producer = move || {
        produce(&mut move |batch| {
            let _ = to_consumer.send(std::mem::take(batch));
            *batch = from_consumer.try_recv().unwrap_or_default();
        })
    };
    join(producer, move || consume(Feed { full, used }))
}

fn result_of<R>(thread: ScopedJoinHandle<R>) -> R {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_as_one_thread_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut items: Vec<_> = (0..3 * LEAST_SHARED).map(|_| random.u16(..999)).collect();
        let mut sorted = items.clone();
        sorted.sort_unstable();
        sort_by(&mut items, u16::cmp);
        assert_eq!(items, sorted);
    }

    #[test]
    fn a_pipeline_keeps_the_order() {
        let mut seen = Vec::new();
        pipeline(
            |pass| (0..100).for_each(|mut n| pass(&mut n)),
            |feed| feed.for_each(|&mut n| seen.push(n)),
        );
        assert!(seen.into_iter().eq(0..100));
    }

    #[test]
    #[should_panic(expected = "the consumer's")]
    fn a_consumer_that_panics_does_not_block_the_producer() {
        pipeline(
            |pass| (0..100).for_each(|mut n| pass(&mut n)),
            |_| -> u8 { panic!("the consumer's") },
        );
    }
}
