//! Many pieces of work for all cores, whose results one thread takes in order.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::parallel::cores;

/// How many results may wait for each thread.
const LEAD: usize = 8;

/// Gives `take` what `work` makes of each item, on this thread and in order. Meanwhile the work
/// goes on. An item should be worth some microseconds.
pub fn in_order<T, R: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R),
) {
    let Ok(()) = try_in_order(items, work, |result| {
        take(result);
        Ok::<_, Infallible>(())
    });
}

pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    let chunks = items.chunks((items.len() / (LEAD * cores())).clamp(1, 64));
    in_order(chunks, |chunk| Vec::from_iter(chunk.iter().map(&work)), |some| results.extend(some));
    results
}

/// As [`map`] over the indices below `len`, for work that is worth only some nanoseconds.
pub fn tabulate<R: Send>(len: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
    const TURN: usize = 8192;
    let mut results = Vec::with_capacity(len);
    let some = |first: usize| Vec::from_iter((first..len.min(first + TURN)).map(&work));
    in_order((0..len).step_by(TURN), some, |some| results.extend(some));
    results
}

/// As [`in_order`], until `take` fails.
pub fn try_in_order<T, R: Send, E>(
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    on_threads(cores().min(items.len()), items, work, take)
}

fn on_threads<T, R: Send, E>(
    threads: usize,
    items: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let state = State { items, results: VecDeque::new(), taken: 0, sleepers: 0, is_off: false };
    let queue = Queue { state: Mutex::new(state), change: Condvar::new(), room: LEAD * threads };
    thread::scope(|scope| {
        let _ending = Ending(&queue, true);
        for _ in 1..threads {
            scope.spawn(|| {
                let (_ending, mut state) = (Ending(&queue, false), queue.lock());
                while !state.is_off && state.items.len() > 0 {
                    state = queue.work_or_wait(state, &work);
                }
            });
        }
        let mut state = queue.lock();
        while !state.is_off && state.items.len() + state.results.len() > 0 {
            let Some(Some(result)) = state.results.pop_front_if(|first| first.is_some()) else {
                state = queue.work_or_wait(state, &work);
                continue;
            };
            state.taken += 1;
            // Waking a thread is worth it only for several items.
            if state.sleepers > 0 && state.results.len() <= queue.room / 2 {
                queue.change.notify_all();
            }
            drop(state);
            take(result)?;
            state = queue.lock();
        }
        Ok(())
    })
}

struct Queue<I, R> {
    state: Mutex<State<I, R>>,
    change: Condvar,
    room: usize,
}

struct State<I, R> {
    items: I,
    /// Of the items that have been begun, after the first `taken`.
    results: VecDeque<Option<R>>,
    taken: usize,
    sleepers: usize,
    /// Whether the rest is no longer wanted, or cannot be had.
    is_off: bool,
}

type Locked<'a, I, R> = MutexGuard<'a, State<I, R>>;

impl<I: Iterator, R> Queue<I, R> {
    fn lock(&self) -> Locked<'_, I, R> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work_or_wait<'a>(
        &'a self,
        mut state: Locked<'a, I, R>,
        work: impl Fn(I::Item) -> R,
    ) -> Locked<'a, I, R> {
        let Some(item) = (state.results.len() < self.room).then(|| state.items.next()).flatten()
        else {
            state.sleepers += 1;
            state = self.change.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleepers -= 1;
            return state;
        };
        let number = state.taken + state.results.len();
        state.results.push_back(None);
        drop(state);
        let (result, mut state) = (work(item), self.lock());
        let place = number - state.taken;
        state.results[place] = Some(result);
        if place == 0 && state.sleepers > 0 {
            self.change.notify_all();
        }
        state
    }
}

/// Releases the other threads when the one that takes leaves, or when another panics.
struct Ending<'a, I: Iterator, R>(&'a Queue<I, R>, bool);

impl<I: Iterator, R> Drop for Ending<'_, I, R> {
    fn drop(&mut self) {
        let Self(queue, is_takers) = *self;
        if is_takers || thread::panicking() {
            queue.lock().is_off = true;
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
