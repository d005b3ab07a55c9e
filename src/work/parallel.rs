//! Helpers that spread work over the cores. Each gives the same result as one thread would.
//!
//! The threads are scoped and belong to no pool, so work may block on a `OnceLock` that other work
//! is filling. With a work-stealing pool such as rayon, that could deadlock.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread;

pub use super::ordered::{chunks_in_order, collect, in_order, map, tabulate, try_in_order};

/// A thread with fewer items than this costs more than it saves.
const MIN_SHARE: usize = 2048;
/// The producer of a pipeline may be this many batches ahead of the consumer.
const MAX_QUEUED_BATCHES: usize = 4;

/// The number of threads to use. It is capped, since starting more threads takes longer than they
/// save.
pub fn cores() -> usize {
    const MAX_THREADS: usize = 16;
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS));
    *CORES
}

pub(super) type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Runs `own` on this thread, and each of the `others` on a new one. It is not generic, because the
/// code that starts a thread is large, and a copy for each caller slows the build.
pub(super) fn fork(own: Box<dyn FnOnce() + '_>, others: Vec<Job>) {
    thread::scope(|scope| {
        let threads = Vec::from_iter(others.into_iter().map(|job| scope.spawn(job)));
        own();
        for thread in threads {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}

pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    let mut a = None;
    let mut b = None;
    fork(Box::new(|| a = Some(first())), vec![Box::new(|| b = Some(second()))]);
    a.zip(b).expect("both jobs have run")
}

/// Runs `work` on a thread for each item, and returns the results in order.
pub fn each<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = Vec::from_iter(items);
    let mut results = Vec::from_iter(items.iter().map(|_| None));
    let work = &work;
    let mut jobs = Vec::<Job>::new();
    for (item, result) in items.into_iter().zip(&mut results) {
        jobs.push(Box::new(move || *result = Some(work(item))));
    }
    let own: Job = if jobs.is_empty() { Box::new(|| ()) } else { jobs.remove(0) };
    fork(own, jobs);
    results.into_iter().flatten().collect()
}

/// Splits the indices below `len` into a range for each core, runs `work` on each range, and adds
/// the results up with `merge`. A thread gets at least `min_share` indices, so that `work` can
/// afford to set up a table of that size.
pub fn fold<R: Send>(
    len: usize,
    min_share: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
    merge: impl Fn(&mut R, R),
) -> R {
    let count = (len / min_share.max(MIN_SHARE)).clamp(1, cores());
    let share = |number| work(len * number / count..len * (number + 1) / count);
    let mut results = each(0..count, share).into_iter();
    let mut merged = results.next().expect("there is at least one share");
    results.for_each(|result| merge(&mut merged, result));
    merged
}

/// Sorts on all cores. The sort is not stable.
pub fn sort_by<T: Send>(items: &mut [T], order: impl Fn(&T, &T) -> Ordering + Sync) {
    sort_on(cores(), items, &order);
}

fn sort_on<T: Send>(threads: usize, items: &mut [T], order: &(impl Fn(&T, &T) -> Ordering + Sync)) {
    if threads < 2 || items.len() < 2 * MIN_SHARE {
        return items.sort_unstable_by(order);
    }
    let low_threads = threads / 2;
    let (low, _, high) = items.select_nth_unstable_by(items.len() * low_threads / threads, order);
    join(|| sort_on(low_threads, low, order), || sort_on(threads - low_threads, high, order));
}

/// Sends a full batch to the consumer, and replaces it with a used one that can be filled again.
pub type Sink<'a, B> = &'a mut (dyn FnMut(&mut B) + Send);

/// The consumer's end of a pipeline.
pub struct Batches<B> {
    full: Receiver<B>,
    used: Sender<B>,
}

impl<B> Batches<B> {
    /// Visits the batches in the order in which they were sent.
    pub fn for_each(self, mut visit: impl FnMut(&mut B)) {
        for mut batch in self.full {
            visit(&mut batch);
            let _ = self.used.send(batch);
        }
    }
}

/// Runs `produce` on this thread and `consume` on another. Each should keep the state that it
/// writes often in its own local variables, since neighbouring variables of two threads would share
/// a cache line.
pub fn pipeline<B: Default + Send, P, C: Send>(
    produce: impl FnOnce(Sink<B>) -> P,
    consume: impl FnOnce(Batches<B>) -> C + Send,
) -> (P, C) {
    let (to_consumer, full) = sync_channel(MAX_QUEUED_BATCHES);
    let (used, from_consumer) = channel();
    // A send fails only if the consumer has finished or panicked, and `join` reports a panic.
    let producer = move || {
        produce(&mut move |batch| {
            let _ = to_consumer.send(std::mem::take(batch));
            *batch = from_consumer.try_recv().unwrap_or_default();
        })
    };
    join(producer, move || consume(Batches { full, used }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_as_one_thread_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for threads in 1..6 {
            let mut items: Vec<_> = (0..9 * MIN_SHARE).map(|_| random.u16(..999)).collect();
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
            |sink| (0..100).for_each(|mut n| sink(&mut n)),
            |batches| batches.for_each(|&mut n| seen.push(n)),
        );
        assert!(seen.into_iter().eq(0..100));
    }

    #[test]
    #[should_panic(expected = "the consumer's")]
    fn a_consumer_that_panics_does_not_block_the_producer() {
        pipeline(
            |sink| (0..100).for_each(|mut n| sink(&mut n)),
            |_| -> u8 { panic!("the consumer's") },
        );
    }
}
