//! Runs many small jobs on all cores, and hands their results to one thread in order.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::parallel::{Job, cores, fork};

/// At most this many results per thread wait for the consumer.
const MAX_PENDING: usize = 8;

/// Calls `work` for each item on any core, and `consume` for each result on this thread, in the
/// order of the items. An item should take at least some microseconds.
pub fn in_order<T, R: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    mut consume: impl FnMut(R),
) {
    let Ok(()) = try_in_order(items, work, |result| {
        consume(result);
        Ok::<_, Infallible>(())
    });
}

/// Like [`in_order`], but stops when `consume` fails.
pub fn try_in_order<T, R: Send, E>(
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    consume: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    match cores().min(items.len()) {
        0 | 1 => items.map(work).try_for_each(consume),
        threads => on_threads(threads, items, work, consume),
    }
}

/// Like [`try_in_order`] over the indices below `len`, for work that is too small to hand over one
/// by one. `consume` gets the results of `chunk_len` indices at a time.
pub fn chunks_in_order<R: Send, E>(
    len: usize,
    chunk_len: usize,
    work: impl Fn(usize) -> R + Sync,
    consume: impl FnMut(Vec<R>) -> Result<(), E>,
) -> Result<(), E> {
    let chunk = |first: usize| Vec::from_iter((first..len.min(first + chunk_len)).map(&work));
    try_in_order((0..len).step_by(chunk_len), chunk, consume)
}

/// Collects the results of [`chunks_in_order`].
pub fn collect<R: Send>(len: usize, chunk_len: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let mut results = Vec::with_capacity(len);
    let Ok(()) = chunks_in_order(len, chunk_len, work, |chunk| {
        results.extend(chunk);
        Ok::<_, Infallible>(())
    });
    results
}

/// Maps a slice on all cores, for work that takes microseconds or more per item.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let chunk_len = (items.len() / (MAX_PENDING * cores())).clamp(1, 64);
    collect(items.len(), chunk_len, |index| work(&items[index]))
}

/// Maps the indices below `len` on all cores, for work that takes only nanoseconds per index.
pub fn tabulate<R: Send>(len: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    collect(len, 8192, work)
}

fn on_threads<T, R: Send, E>(
    threads: usize,
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    mut consume: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let state =
        State { items, results: VecDeque::new(), consumed: 0, sleepers: 0, is_stopped: false };
    let queue =
        Queue { state: Mutex::new(state), change: Condvar::new(), capacity: MAX_PENDING * threads };
    let help = || {
        let _guard = StopGuard { queue: &queue, is_consumer: false };
        let mut state = queue.lock();
        while !state.is_stopped && state.items.len() > 0 {
            state = queue.work_or_wait(state, &work);
        }
    };
    let mut work_and_consume = || {
        let _guard = StopGuard { queue: &queue, is_consumer: true };
        let mut state = queue.lock();
        while !state.is_stopped && state.items.len() + state.results.len() > 0 {
            let Some(Some(result)) = state.results.pop_front_if(|first| first.is_some()) else {
                state = queue.work_or_wait(state, &work);
                continue;
            };
            state.consumed += 1;
            // Waking a thread is worth it only for several items.
            if state.sleepers > 0 && state.results.len() <= queue.capacity / 2 {
                queue.change.notify_all();
            }
            drop(state);
            consume(result)?;
            state = queue.lock();
        }
        Ok(())
    };
    let mut outcome = Ok(());
    let helpers = (1..threads).map(|_| Box::new(help) as Job).collect();
    fork(Box::new(|| outcome = work_and_consume()), helpers);
    outcome
}

struct Queue<I, R> {
    state: Mutex<State<I, R>>,
    change: Condvar,
    capacity: usize,
}

struct State<I, R> {
    items: I,
    /// One slot for each item that was started but not consumed. It is `None` while the item runs.
    results: VecDeque<Option<R>>,
    consumed: usize,
    sleepers: usize,
    /// Whether the consumer has left or a worker has panicked.
    is_stopped: bool,
}

type Locked<'a, I, R> = MutexGuard<'a, State<I, R>>;

impl<I: Iterator, R> Queue<I, R> {
    fn lock(&self) -> Locked<'_, I, R> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline(never)]
    fn work_or_wait<'a>(
        &'a self,
        mut state: Locked<'a, I, R>,
        work: impl Fn(I::Item) -> R,
    ) -> Locked<'a, I, R> {
        let item = if state.results.len() < self.capacity { state.items.next() } else { None };
        let Some(item) = item else {
            state.sleepers += 1;
            state = self.change.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleepers -= 1;
            return state;
        };
        let number = state.consumed + state.results.len();
        state.results.push_back(None);
        drop(state);
        let result = work(item);
        let mut state = self.lock();
        let slot = number - state.consumed;
        state.results[slot] = Some(result);
        if slot == 0 && state.sleepers > 0 {
            self.change.notify_all();
        }
        state
    }
}

/// Stops the other threads when the consumer returns, or when a worker panics.
struct StopGuard<'a, I: Iterator, R> {
    queue: &'a Queue<I, R>,
    is_consumer: bool,
}

impl<I: Iterator, R> Drop for StopGuard<'_, I, R> {
    fn drop(&mut self) {
        let Self { queue, is_consumer } = *self;
        if is_consumer || thread::panicking() {
            queue.lock().is_stopped = true;
            queue.change.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_until_one_is_refused() {
        for threads in 1..6 {
            let mut seen = Vec::new();
            let work = |n: u64| (n, (0..n % 7 * 300).map(std::hint::black_box).sum::<u64>());
            let outcome = on_threads(threads, (0..3000u32).map(u64::from), work, |(n, _)| {
                seen.push(n);
                if n < 2000 { Ok(()) } else { Err(n) }
            });
            assert!(outcome == Err(2000) && seen.into_iter().eq(0..=2000));
        }
        assert_eq!(map(&[1, 2, 3], |n| 2 * n), [2, 4, 6]);
    }

    #[test]
    #[should_panic(expected = "panicked")]
    fn work_that_panics_blocks_nobody() {
        let work = |n| assert!(n != 500, "it panicked");
        _ = on_threads(4, 0..1000, work, Ok::<_, ()>);
    }
}
