//! Ways to keep the other cores busy. Each gives the result that one thread would have given.
//!
//! The threads are scoped and belong to no pool, so work may wait for a lazy value that other work
//! is computing.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread::{self, ScopedJoinHandle};

pub use super::ordered::{in_order, map, tabulate, try_in_order};

/// With fewer items of its own, a thread costs more than it saves.
const LEAST_SHARE: usize = 2048;
/// How many batches a stage of a pipeline may be ahead of the next.
const LEAD: usize = 4;

/// How many threads to share work among. Beyond the limit, starting them is what takes the time.
pub fn cores() -> usize {
    const MOST: usize = 16;
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(MOST));
    *CORES
}

pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), result_of(second))
    })
}

/// What `work` makes of each of a few items, which have a thread each.
pub fn each<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let (mut items, work) = (items.into_iter().fuse(), &work);
    let own = items.next();
    thread::scope(|scope| {
        let others = Vec::from_iter(items.map(|item| scope.spawn(move || work(item))));
        own.into_iter().map(work).chain(others.into_iter().map(result_of)).collect()
    })
}

/// What `work` makes of each core's share of the indices below `len`. There is at least one.
pub fn shares<R: Send>(len: usize, work: impl Fn(Range<usize>) -> R + Sync) -> Vec<R> {
    shares_of_at_least(LEAST_SHARE, len, work)
}

pub fn shares_of_at_least<R: Send>(
    least: usize,
    len: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    let count = (len / least.max(LEAST_SHARE)).clamp(1, cores());
    each(0..count, |share| work(len * share / count..len * (share + 1) / count))
}

/// An unstable sort.
pub fn sort_by<T: Send>(items: &mut [T], order: impl Fn(&T, &T) -> Ordering + Sync) {
    sort_on(cores(), items, &order);
}

fn sort_on<T: Send>(threads: usize, items: &mut [T], order: &(impl Fn(&T, &T) -> Ordering + Sync)) {
    if threads < 2 || items.len() < 2 * LEAST_SHARE {
        return items.sort_unstable_by(order);
    }
    let some = threads / 2;
    let (low, _, high) = items.select_nth_unstable_by(items.len() * some / threads, order);
    join(|| sort_on(some, low, order), || sort_on(threads - some, high, order));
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
        for threads in 1..6 {
            let mut items: Vec<_> = (0..9 * LEAST_SHARE).map(|_| random.u16(..999)).collect();
            let mut sorted = items.clone();
            sorted.sort_unstable();
            sort_on(threads, &mut items, &u16::cmp);
            assert_eq!(items, sorted);
        }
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
